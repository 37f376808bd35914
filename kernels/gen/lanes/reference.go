package lanes

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
)

// A reference is the Go function that specifies a kernel, and gives it its parameters.
type reference struct {
	pkg        *types.Package
	signature  *types.Signature
	parameters map[string]parameter // by path, such as "w.Channels"; results too
	frameSize  int
}

// A parameter is a place in the argument frame, with the name that go vet expects there.
type parameter struct {
	name         string
	offset, size int
	typ          types.Type
	through      *parameter // if set, the offset is from this pointer instead
}

var sizes = types.SizesFor("gc", "amd64") // the same as arm64's

// loadPackage reads the declarations in dir. Imports are not followed, so references must not mention imported types.
func loadPackage(dir string) (*types.Package, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	positions := token.NewFileSet()
	var files []*ast.File
	for _, path := range paths {
		file, err := parser.ParseFile(positions, path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		if !ast.IsGenerated(file) && !strings.HasSuffix(path, "_test.go") {
			files = append(files, file)
		}
	}
	config := types.Config{IgnoreFuncBodies: true, Error: func(error) {}}
	pkg, _ := config.Check(dir, positions, files, nil) // every import is an error
	return pkg, nil
}

func findReference(pkg *types.Package, kernel string) (*reference, error) {
	f, ok := pkg.Scope().Lookup(kernel + "Go").(*types.Func)
	if !ok {
		return nil, fmt.Errorf("kernel %s has no reference %sGo in %s", kernel, kernel, pkg.Path())
	}
	t := &reference{pkg: pkg, signature: f.Signature(), parameters: map[string]parameter{}}
	for v := range t.signature.Params().Variables() {
		t.place(v.Name(), v.Type())
	}
	for v := range t.signature.Results().Variables() {
		if v == t.signature.Results().At(0) {
			t.align(8)
		}
		t.place(cmp.Or(v.Name(), "ret"), v.Type())
	}
	return t, nil
}

func (t *reference) align(n int) { t.frameSize = (t.frameSize + n - 1) / n * n }

// place lays a value out at the end of the frame.
func (t *reference) place(path string, typ types.Type) {
	t.align(int(sizes.Alignof(typ)))
	t.describe(path, typ, t.frameSize, nil)
	t.frameSize += int(sizes.Sizeof(typ))
}

// describe records the parts of a value.
func (t *reference) describe(path string, typ types.Type, offset int, through *parameter) {
	name := strings.ReplaceAll(path, ".", "_")
	switch u := typ.Underlying().(type) {
	case *types.Struct:
		for i, start := range sizes.Offsetsof(slices.Collect(u.Fields())) {
			t.describe(path+"."+u.Field(i).Name(), u.Field(i).Type(), offset+int(start), through)
		}
	case *types.Pointer:
		t.describe(path, u.Elem(), 0, &parameter{name, offset, 8, u, through})
	case *types.Slice:
		t.parameters[path] = parameter{name + "_base", offset, 8, u, through}
		t.parameters["len "+path] = parameter{name + "_len", offset + 8, 8, types.Typ[types.Int], through}
	default:
		t.parameters[path] = parameter{name, offset, int(sizes.Sizeof(u)), u, through}
	}
}

func (t *reference) parameter(path string) parameter {
	p, ok := t.parameters[path]
	if !ok {
		panic(fmt.Sprintf("no parameter %q in %v", path, t.signature))
	}
	return p
}

// declaration returns the reference's signature as source text, without the word func.
func (t *reference) declaration() string {
	return strings.TrimPrefix(types.TypeString(t.signature, types.RelativeTo(t.pkg)), "func")
}

// forward returns a statement that passes the reference's parameters to a function, and returns its results.
func (t *reference) forward(function string) string {
	var names []string
	for v := range t.signature.Params().Variables() {
		names = append(names, v.Name())
	}
	call := function + "(" + strings.Join(names, ", ") + ")"
	if t.signature.Results().Len() > 0 {
		return "return " + call
	}
	return call
}
