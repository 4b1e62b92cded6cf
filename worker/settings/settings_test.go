package settings_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/worker/settings"
)

// printer is the settings of an outsider's type, and the only one that this test links.
type printer struct {
	Spool string `json:"spool"`
	Port  uint16 `json:"port"`
	Model string `json:"model"`
	Tray  any    `json:"tray"`
}

var printerType = connector.Type[printer]{
	Open: func(_ context.Context, name string, p printer) (*connector.Connection, error) {
		return &connector.Connection{Name: name}, connector.Required("spool", p.Spool)
	},
	ResolvePaths: func(p *printer, resolve func(string) string) { p.Spool = resolve(p.Spool) },
	Placeholders: map[string]string{"model": "laser"},
	FromEnvironment: &connector.EnvironmentConnection{
		Name: "office", Variable: "SPOOL", Settings: map[string]string{"spool": "${SPOOL}"},
	},
}

func init() { connector.Register("printer", printerType) }

func write(t *testing.T, source string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "readback.yaml")
	require.NoError(t, os.WriteFile(path, []byte(source), 0o600))
	return path
}

func noVariables(string) string { return "" }

func TestARegisteredTypeIsReadFromTheFileAndTheEnvironment(t *testing.T) {
	path := write(t, "connections: {hall: {type: printer, spool: jobs, port: 631}}")
	loaded, err := settings.Load(path, func(name string) string { return map[string]string{"SPOOL": "here"}[name] })
	require.NoError(t, err)
	assert.Equal(t, map[string]printer{
		"hall": {Spool: filepath.Join(filepath.Dir(path), "jobs"), Port: 631}, "office": {Spool: "here"},
	}, settings.ConnectionsOf[printer](loaded))

	loaded, err = settings.Load(path, noVariables)
	require.NoError(t, err)
	built, err := loaded.Build(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "set SPOOL for the worker", built.Registry.Unconfigured("office"))

	loaded, err = settings.LoadOffline(write(t, `connections: {hall: {type: printer, model: "${MODEL}"}}`), noVariables)
	require.NoError(t, err)
	assert.Equal(t, "laser", settings.ConnectionsOf[printer](loaded)["hall"].Model)
}

func TestMistakesAndWhatIsNotLinkedAreNamed(t *testing.T) {
	for source, want := range map[string]string{
		"connections: {a: {type: printer}}":              "connections.a: spool is required",
		"connections: {a: {type: printer, port: 65536}}": "fits in 16 bits",
		"connections: {a: {type: printer, tray: top}}":   "which no setting can have",
		"connections: {a: {type: stripe}}":               "use one of printer",
		"models: {fast: {provider: openai, name: gpt}}":  "must import Readback's worker/models/openai",
	} {
		loaded, err := settings.Load(write(t, source), noVariables)
		if err == nil {
			_, err = loaded.Build(t.Context())
		}
		assert.ErrorContains(t, err, want, source)
	}
}

func TestATypeThatCouldNotWorkIsRefused(t *testing.T) {
	assert.Panics(t, func() { connector.Register("printer", printerType) })
	assert.Panics(t, func() { connector.Register("closed", connector.Type[printer]{}) })
	assert.Panics(t, func() {
		connector.Register("text", connector.Type[string]{Open: func(context.Context, string, string) (*connector.Connection, error) {
			return new(connector.Connection), nil
		}})
	})
}
