// Package effects remembers what this call has done, which decides what a failure means.
package effects

// Wrote says that a request may have changed something.
var Wrote bool
