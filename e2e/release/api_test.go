package release_test

import (
	"flag"
	"fmt"
	"go/constant"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/testenv"
)

var source = flag.String("source", "", "the `checkout` whose Go API to record, in place of this one")

const module = "github.com/readback/readback/"

// The API is kept as a list of facts, and each released fact must still be
// true. The tool apidiff cannot do this: it takes an alias of a type that has
// moved to another package for a break.
func TestTheReleasedGoAPIRemains(t *testing.T) {
	eachRelease(t, "api.txt", func(t *testing.T, path string) {
		dir := *source
		if dir == "" {
			dir = testenv.Root(t)
		}
		writeLines(t, path, apiOf(t, dir, nil))
	}, func(t *testing.T, path string) {
		released := readLines(t, path)
		assert.Empty(t, missing(released, apiOf(t, testenv.Root(t), released)), "programs written against the release rely on these")
	})
}

func TestTheAPICheckTellsAMoveFromABreak(t *testing.T) {
	const before = `package kit
const Done = "done"
type Box[T any] struct { Item T; Size int ` + "`json:\"size\"`" + ` }
func (Box[T]) Open(T) error { return nil }
type Opener interface{ Open(int) error }
type ID struct{ N int }
func New[T any](T, ...ID) *Box[T] { return nil }`
	load := func(kit, moved string, released []string) []string {
		dir := t.TempDir()
		for name, text := range map[string]string{"go.mod": "module " + strings.TrimSuffix(module, "/") + "\ngo 1.24", "kit/kit.go": kit, "moved/moved.go": moved} {
			writeFile(t, filepath.Join(dir, name), []byte(text))
		}
		return apiOf(t, dir, released)
	}
	released := load(before, "package moved", nil)
	const aliases = `package kit
import "` + module + `moved"
const Done = moved.Done
type (Box[T any] = moved.Box[T]; Opener = moved.Opener; ID = moved.Name)
func New[E any](e E, ids ...ID) *Box[E] { return moved.New(e, ids...) }`
	moved := strings.NewReplacer("package kit", "package moved", "ID", "Name", "Item T", "Item T; More bool").Replace(before)
	assert.Empty(t, missing(released, load(aliases, moved, released)))

	for _, c := range []struct{ old, now, lost string }{
		{`"done"`, `"over"`, "const kit.Done"},
		{"Item T", "Thing T", "field kit.Box.Item"},
		{`"size"`, `"length"`, "json kit.Box.size"},
		{"(Box[T]) Open", "(*Box[T]) Open", "method kit.Box.Open"},
		{"Open(int) error", "Open(int) error; Close()", "type kit.Opener"},
		{"N int", "N int; More []int", "comparable kit.ID"},
		{"N int", "N int64", "field kit.ID.N"},
	} {
		assert.Contains(t, strings.Join(missing(released, load(aliases, strings.Replace(moved, c.old, c.now, 1), released)), "\n"), c.lost)
	}
}

func readLines(t *testing.T, path string) []string {
	t.Helper()
	lines := strings.FieldsFunc(string(readFile(t, path)), func(r rune) bool { return r == '\n' || r == '\r' })
	require.NotEmpty(t, lines)
	return lines
}

func writeLines(t *testing.T, path string, lines []string) {
	t.Helper()
	writeFile(t, path, []byte(strings.Join(slices.Compact(slices.Sorted(slices.Values(lines))), "\n")+"\n"))
}

// publicPackages loads the packages of a checkout that other modules can import.
func publicPackages(t *testing.T, dir string) (packages []*types.Package) {
	t.Helper()
	list := func(args ...string) []string {
		cmd := exec.Command("go", append([]string{"list"}, args...)...)
		cmd.Dir, cmd.Stderr = dir, os.Stderr
		out, err := cmd.Output()
		require.NoError(t, err)
		return strings.Fields(string(out))
	}
	paths := slices.DeleteFunc(list("-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./..."), func(path string) bool {
		return strings.Contains(path+"/", "/internal/") || strings.HasPrefix(path, module+"e2e/")
	})
	exports := map[string]string{}
	for _, line := range strings.Split(strings.Join(list(append([]string{"-export", "-deps", "-f", "{{.ImportPath}}={{.Export}};"}, paths...)...), " "), ";") {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		exports[path] = file
	}
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, path := range paths {
		pkg, err := loader.Import(path)
		require.NoError(t, err)
		packages = append(packages, pkg)
	}
	return packages
}

// api gathers facts such as "field task.Record.Goal string".
type api struct {
	// names gives each type its released name, wherever it is declared today.
	names map[*types.TypeName]string
	facts []string
}

func apiOf(t *testing.T, dir string, released []string) []string {
	t.Helper()
	a := &api{names: map[*types.TypeName]string{}}
	var objects []types.Object
	for _, pkg := range publicPackages(t, dir) {
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				objects = append(objects, pkg.Scope().Lookup(name))
			}
		}
	}
	for _, object := range objects {
		named, isNamed := types.Unalias(object.Type()).(*types.Named)
		if _, isType := object.(*types.TypeName); isType && isNamed && slices.Contains(released, "declared "+nameOf(object)) {
			a.names[named.Obj()] = nameOf(object)
		}
	}
	for _, object := range objects {
		a.describe(object)
	}
	return a.facts
}

func nameOf(object types.Object) string {
	if object.Pkg() == nil {
		return object.Name()
	}
	return strings.TrimPrefix(object.Pkg().Path(), module) + "." + object.Name()
}

func (a *api) add(format string, args ...any) {
	a.facts = append(a.facts, fmt.Sprintf(format, args...))
}

func (a *api) describe(object types.Object) {
	name := nameOf(object)
	switch object := object.(type) {
	case *types.Const:
		a.add("const %s %s", name, a.spell(object.Type()))
		if object.Val().Kind() == constant.String { // These are stored and sent. A limit may be raised.
			a.add("const %s = %s", name, object.Val().ExactString())
		}
	case *types.Func:
		a.add("func %s %s", name, a.spell(object.Type()))
	case *types.Var:
		a.add("var %s %s", name, a.spell(object.Type()))
		if _, callable := object.Type().(*types.Signature); callable {
			a.add("func %s %s", name, a.spell(object.Type()))
		}
	case *types.TypeName:
		named, ok := types.Unalias(object.Type()).(*types.Named)
		if ok && (!object.IsAlias() || a.names[named.Obj()] == name) {
			a.describeType(name, named.Origin())
		} else {
			a.add("alias %s %s", name, a.spell(object.Type()))
		}
	}
}

func (a *api) describeType(name string, named *types.Named) {
	a.add("declared %s", name)
	if types.Comparable(named) {
		a.add("comparable %s", name)
	}
	if fields, ok := named.Underlying().(*types.Struct); ok {
		a.add("type %s %sstruct", name, a.parameters(named.TypeParams()))
		a.describeFields(name, fields)
	} else {
		a.add("type %s %s%s", name, a.parameters(named.TypeParams()), a.spell(named.Underlying()))
	}
	for star, receiver := range map[string]types.Type{"": named, "*": types.NewPointer(named)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			if method.Obj().Exported() {
				a.add("method %s%s.%s %s", star, name, method.Obj().Name(), a.spell(method.Type()))
			}
		}
	}
}

// describeFields includes the fields that embedding promotes.
func (a *api) describeFields(name string, fields *types.Struct) {
	for i := range fields.NumFields() {
		field := fields.Field(i)
		if field.Exported() {
			a.add("field %s.%s %s", name, field.Name(), a.spell(field.Type()))
		}
		if key, _, _ := strings.Cut(reflect.StructTag(fields.Tag(i)).Get("json"), ","); key != "" && key != "-" {
			a.add("json %s.%s %s", name, key, a.spell(field.Type()))
		}
		if inner, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			a.describeFields(name, inner)
		}
	}
}

// spell writes a type without what no caller can depend on: aliases, and the names of parameters.
func (a *api) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		name, released := a.names[t.Obj()]
		if !released {
			name = nameOf(t.Obj())
		}
		return name + listOf("[", slices.Collect(t.TypeArgs().Types()), a.spell, "]")
	case *types.TypeParam:
		return fmt.Sprint("T", t.Index())
	case *types.Pointer:
		return "*" + a.spell(t.Elem())
	case *types.Slice:
		return "[]" + a.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), a.spell(t.Elem()))
	case *types.Map:
		return "map[" + a.spell(t.Key()) + "]" + a.spell(t.Elem())
	case *types.Chan:
		return map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + a.spell(t.Elem())
	case *types.Signature:
		typeOf := func(v *types.Var) string { return a.spell(v.Type()) }
		params := listOf("", slices.Collect(t.Params().Variables()), typeOf, "")
		if t.Variadic() {
			params += "..."
		}
		return "func" + a.parameters(t.TypeParams()) + "(" + params + ")" + listOf(" (", slices.Collect(t.Results().Variables()), typeOf, ")")
	case *types.Interface:
		if t.IsMethodSet() { // All of it is one fact, since a new method breaks those who implement it.
			return "interface{" + listOf("", slices.Collect(t.Methods()), func(m *types.Func) string { return m.Name() + " " + a.spell(m.Type()) }, "") + "}"
		}
	}
	return t.String()
}

func (a *api) parameters(list *types.TypeParamList) string {
	return listOf("[", slices.Collect(list.TypeParams()), func(p *types.TypeParam) string { return a.spell(p.Constraint()) }, "]")
}

// listOf joins items between two brackets. No items give nothing at all.
func listOf[T any](open string, items []T, spell func(T) string, end string) string {
	if len(items) == 0 {
		return ""
	}
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = spell(item)
	}
	return open + strings.Join(words, ", ") + end
}
