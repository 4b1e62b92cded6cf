package hook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/readback/readback/internal/textfile"
)

const maxSettings = 4 << 20

var (
	firstIndent = regexp.MustCompile(`(?m)^([ \t]+)"`)
	// ownCommand finds an earlier installation, whatever its task and flags.
	ownCommand = regexp.MustCompile(`readback[^\s/]* hook( |$)`)
)

// withHooks returns an agent's settings with command as a hook of both events.
// What is there keeps its order, its layout and its comments.
func withHooks(saved []byte, a agent, command string) ([]byte, error) {
	text, err := textfile.Decode(saved)
	if err != nil {
		return nil, err
	}
	source := text
	if strings.TrimSpace(text) == "" {
		source = "{}\n"
	}
	root, err := hujson.Parse([]byte(source))
	if err != nil {
		return nil, fmt.Errorf("it is not JSON: %s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	e := editor{indent: "  "}
	if found := firstIndent.FindStringSubmatch(text); found != nil {
		e.indent = found[1]
	}
	for _, name := range []string{a.promptEvent, a.stopEvent} {
		if err := e.addHook(&root, name, entry{Type: "command", Command: command, Timeout: a.timeout}); err != nil {
			return nil, err
		}
	}
	switch edited := root.String(); {
	case edited == text:
		return saved, nil
	case bytes.Contains(saved, []byte("\r\n")):
		return []byte(strings.ReplaceAll(edited, "\n", "\r\n")), nil
	default:
		return []byte(edited), nil
	}
}

type entry struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int    `json:"timeout"`
}

// editor adds to a document in that document's own indentation.
type editor struct{ indent string }

func (e editor) addHook(root *hujson.Value, event string, hook entry) error {
	settings, ok := root.Value.(*hujson.Object)
	if !ok {
		return errors.New("it does not hold a JSON object")
	}
	hooks, ok := e.ensure(settings, "hooks", &hujson.Object{}, 1).(*hujson.Object)
	if !ok {
		return errors.New("its hooks are not an object")
	}
	groups, ok := e.ensure(hooks, event, &hujson.Array{}, 2).(*hujson.Array)
	if !ok {
		return fmt.Errorf("its hooks.%s is not a list", event)
	}
	for value := range (&hujson.Value{Value: groups}).All() {
		if command := member(value.Value, "command"); command != nil {
			old, _ := command.Value.(hujson.Literal)
			if old.String() == hook.Command {
				return nil
			} else if ownCommand.MatchString(old.String()) {
				command.Value = hujson.String(hook.Command)
				return nil
			}
		}
	}
	encoded, err := json.MarshalIndent(map[string][]entry{"hooks": {hook}}, strings.Repeat(e.indent, 3), e.indent)
	if err != nil {
		return err
	}
	group, err := hujson.Parse(encoded)
	group.BeforeExtra = e.makeRoom(&groups.AfterExtra, 3)
	groups.Elements = append(groups.Elements, group)
	return err
}

// ensure returns an object's member, which becomes empty if it is missing or null.
func (e editor) ensure(object *hujson.Object, name string, empty hujson.ValueTrimmed, depth int) hujson.ValueTrimmed {
	switch found := member(object, name); {
	case found == nil:
		object.Members = append(object.Members, hujson.ObjectMember{
			Name:  hujson.Value{BeforeExtra: e.makeRoom(&object.AfterExtra, depth), Value: hujson.String(name)},
			Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: empty},
		})
	case found.Value.Kind() == 'n':
		found.Value = empty
	default:
		return found.Value
	}
	return empty
}

// makeRoom returns what goes before a new last element. Comments that came before the closing bracket stay above it.
func (e editor) makeRoom(closing *hujson.Extra, depth int) hujson.Extra {
	comments := strings.TrimRight(string(*closing), " \t\n")
	*closing = hujson.Extra("\n" + strings.Repeat(e.indent, depth-1))
	return hujson.Extra(comments + "\n" + strings.Repeat(e.indent, depth))
}

// member returns the last member with a name, which is the one that a JSON reader keeps.
func member(value hujson.ValueTrimmed, name string) *hujson.Value {
	if object, ok := value.(*hujson.Object); ok {
		for i, m := range slices.Backward(object.Members) {
			if key, _ := m.Name.Value.(hujson.Literal); key.String() == name {
				return &object.Members[i].Value
			}
		}
	}
	return nil
}
