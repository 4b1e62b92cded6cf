package config

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/task"
)

// connection is one entry of connections.
type connection struct {
	Type      string   `json:"type"`
	Sensitive bool     `json:"sensitive"`
	Hide      []string `json:"hide"`
	Limits    limits   `json:"limits"`

	// settings points to the type's own struct, such as file.Config.
	settings       any
	secrets, unset []string
	// variable is what turned on a connection that is not in the file.
	variable string
}

// limits replaces a connector's defaults. Zero is a value: it lifts the bound.
type limits struct {
	Concurrency *int     `json:"concurrency"`
	Rate        *float64 `json:"rate"`
	ReadRate    *float64 `json:"read_rate"`
	LaneRate    *float64 `json:"lane_rate"`
}

func (l limits) apply(to *connector.Limits) {
	replace(&to.Concurrency, l.Concurrency)
	replace(&to.Rate, l.Rate)
	replace(&to.ReadRate, l.ReadRate)
	replace(&to.LaneRate, l.LaneRate)
}

func replace[T any](setting, with *T) {
	if with != nil {
		*setting = *with
	}
}

func (d *decoder) connection(n *node, at place, into *connection) {
	if !d.isMapping(n, at) {
		return
	}
	i := n.index("type")
	if i < 0 {
		d.fail(n, at.child("type"), "is required", suggest("", task.SortedKeys(connectors)))
		return
	}
	kind, known := connectors[n.fields[i].value.text]
	if !known {
		d.fail(n.fields[i].value, at.child("type"), "is not a type of connection", suggest(n.fields[i].value.text, task.SortedKeys(connectors)))
		return
	}
	secrets, unset := len(d.secrets), len(d.unset)
	into.settings = kind.settings()
	at.database = n.fields[i].value.text == "postgres"
	d.decodeStruct(n, at, reflect.ValueOf(into).Elem(), reflect.ValueOf(into.settings).Elem())
	into.secrets, into.unset = slices.Clone(d.secrets[secrets:]), slices.Compact(slices.Sorted(slices.Values(d.unset[unset:])))
	resolvePaths(into.settings, d.resolve)
}

var connectionName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)

// withEnvironment adds the well-known connections whose names the file has left free.
func (d *decoder) withEnvironment(named map[string]connection) map[string]connection {
	all := map[string]connection{}
	for _, name := range task.SortedKeys(named) {
		path := "connections." + printable(name)
		switch all[name] = named[name]; {
		case !connectionName.MatchString(name):
			d.problems = append(d.problems, d.where[path].problem(path, "a name starts with a letter and has up to 64 letters, digits, _ and -", ""))
		case named[name].settings == nil && len(d.problems) == 0:
			d.problems = append(d.problems, d.where[path].problem(path, "is empty", "give it a type"))
		}
	}
	for name, known := range wellKnown {
		if _, taken := all[name]; taken || d.getenv(known.variable) == "" && !d.offline {
			continue
		}
		n, err := parseYAML(known.settings)
		if err != nil {
			panic(fmt.Sprintf("config: the settings of %s: %v", name, err))
		}
		c := connection{variable: known.variable}
		// Its own decoder keeps these lines apart from the file's, and paths relative to the working directory.
		own := &decoder{variables: variables{getenv: d.getenv, offline: d.offline}, where: map[string]position{}}
		own.connection(n, place{}, &c)
		all[name], d.secrets = c, append(d.secrets, own.secrets...)
	}
	return all
}
