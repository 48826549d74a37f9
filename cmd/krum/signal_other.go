//go:build !unix

package main

import "os"

var forwarded = []os.Signal{os.Interrupt}

// A console gives Ctrl-C to every process that is attached to it.
func cameFromTerminal(os.Signal) bool { return true }
