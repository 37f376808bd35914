// Package repotest has the tests of the repository as a whole: its layers, its public names and its manual.
package repotest
