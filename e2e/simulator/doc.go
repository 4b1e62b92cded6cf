// Package simulator generates whole tasks and their lives from a seed, runs them
// through the real workflow, activities and ledger on virtual time, and has an
// oracle that shares no code with them judge what happened. docs/campaign.md
// describes the method.
package simulator
