// Package config is package [settings] with every built-in type of connection
// and model provider. A program that wants only some imports those, and settings.
package config

import "github.com/readback/readback/worker/settings"

// What applies where the settings are silent.
const (
	DefaultFile   = settings.DefaultFile
	DefaultLedger = settings.DefaultLedger
)

// These are the types of package [settings].
//
//nolint:revive // Each is documented where it is defined.
type (
	Config   = settings.Config
	Approver = settings.Approver
	Breaker  = settings.Breaker
	Log      = settings.Log
	Codec    = settings.Codec
	Worker   = settings.Worker
	Error    = settings.Error
	Built    = settings.Built
)

// Load is [settings.Load].
func Load(path string, getenv func(string) string) (Config, error) {
	return settings.Load(path, getenv)
}

// LoadOffline is [settings.LoadOffline].
func LoadOffline(path string, getenv func(string) string) (Config, error) {
	return settings.LoadOffline(path, getenv)
}

// ConnectionsOf is [settings.ConnectionsOf].
func ConnectionsOf[S any](c Config) map[string]S { return settings.ConnectionsOf[S](c) }
