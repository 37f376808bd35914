//go:build api

package repotest

import (
	"bytes"
	"go/ast"
	"go/doc"
	"go/parser"
	"go/printer"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const apiListing = "testdata/api.txt"

var unstable = regexp.MustCompile(`/(internal|kernels|ops/dialect|ops/opstest)(/|$)`)

// The names that the manual shows are promised, so a change to a public package must show in review. API_UPDATE=1
// rewrites the listing.
func TestAPI(t *testing.T) {
	const format = `{{if and (ne .Name "main") .GoFiles}}{{.ImportPath}}|{{.Dir}}|{{join .GoFiles "|"}}{{end}}`
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-f", format, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for line := range strings.Lines(string(packages)) {
		if fields := strings.Split(strings.TrimSpace(line), "|"); !unstable.MatchString(fields[0]) {
			got = append(got, exportedBy(t, fields[0], fields[1], fields[2:])...)
		}
	}
	slices.Sort(got)
	if os.Getenv("API_UPDATE") != "" {
		err = os.WriteFile(apiListing, []byte(strings.Join(got, "\n")+"\n"), 0o666)
	}
	want, readErr := os.ReadFile(apiListing)
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	if diff := cmp.Diff(strings.Split(strings.TrimSpace(string(want)), "\n"), got); diff != "" {
		t.Errorf("the API differs from %s; if that is meant, run again with API_UPDATE=1:\n%s", apiListing, diff)
	}
}

// An apiLister makes a line for each exported name and field of one package.
type apiLister struct {
	*testing.T
	name  string
	lines []string
}

func exportedBy(t *testing.T, path, dir string, names []string) []string {
	var files []*ast.File
	positions := token.NewFileSet()
	for _, name := range names {
		file, err := parser.ParseFile(positions, filepath.Join(dir, name), nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	p, err := doc.NewFromFiles(positions, files, path)
	if err != nil {
		t.Fatal(err)
	}
	l := &apiLister{T: t, name: path[strings.LastIndex(path, "qcompile"):]}
	l.add("package "+p.Name, p.Doc)
	l.members(slices.Concat(p.Consts, p.Vars), p.Funcs)
	for _, named := range p.Types {
		l.typ(named.Decl.Specs[0].(*ast.TypeSpec), named.Doc)
		l.members(slices.Concat(named.Consts, named.Vars), slices.Concat(named.Funcs, named.Methods))
	}
	return l.lines
}

func (l *apiLister) add(declaration, comment string) {
	l.lines = append(l.lines, l.name+": "+declaration)
	if comment == "" {
		l.Errorf("%s: %s has no doc comment", l.name, declaration)
	}
}

func (l *apiLister) members(values []*doc.Value, funcs []*doc.Func) {
	for _, v := range values {
		for _, name := range v.Names {
			l.add(v.Decl.Tok.String()+" "+name, v.Doc)
		}
	}
	for _, f := range funcs {
		if f.Recv != "" && (f.Name == "Error" || f.Name == "String") {
			f.Doc += "The interface says it all."
		}
		l.add(l.source(&ast.FuncDecl{Recv: f.Decl.Recv, Name: f.Decl.Name, Type: f.Decl.Type}), f.Doc)
	}
}

// typ lists a type, whose comment serves for its fields.
func (l *apiLister) typ(spec *ast.TypeSpec, comment string) {
	var fields []*ast.Field
	head := "type " + spec.Name.Name
	switch t := spec.Type.(type) {
	case *ast.StructType:
		head, fields = head+" struct", t.Fields.List
	case *ast.InterfaceType:
		head, fields = head+" interface", t.Methods.List
	default:
		head = "type " + l.source(&ast.TypeSpec{Name: spec.Name, Assign: spec.Assign, Type: t})
	}
	l.add(head, comment)
	for _, f := range fields {
		if len(f.Names) == 0 {
			l.add(head+", embeds "+l.source(f.Type), comment)
		}
		for _, name := range f.Names {
			l.add(head+", "+name.Name+" "+l.source(f.Type), comment)
		}
	}
}

func (l *apiLister) source(n ast.Node) string {
	var text bytes.Buffer
	if err := printer.Fprint(&text, token.NewFileSet(), n); err != nil {
		l.Fatal(err)
	}
	return strings.Join(strings.Fields(text.String()), " ")
}
