// Package gen holds the programs that write the kernels' assembly. It is a module of its own, so that users of
// qcompile don't depend on avo. Run them with go generate ./kernels/... from the root of the repository.
package gen
