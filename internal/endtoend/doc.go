// Package endtoend has the tests that take small models through the whole library: quantizing, writing, opening and
// comparing them.
package endtoend
