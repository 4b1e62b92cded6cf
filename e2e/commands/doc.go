// Package commands tests the readback binary as a person uses it: from a
// directory outside the checkout, against `readback dev --sandbox`.
package commands
