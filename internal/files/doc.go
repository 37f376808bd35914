// Package files writes output so that nothing is lost, and reads the JSON files that users keep.
//
// A file appears whole or not at all. One that the user named may be replaced. One whose name the program chose is
// replaced only if it is recognized as earlier output. Nothing is deleted.
package files
