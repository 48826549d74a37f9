// Krum builds traced programs, and reads and maintains their stores.
// Run it as "go tool krum".
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

// commands makes the subcommands. Each file adds its own.
var commands []func() *cobra.Command

// An exitStatus ends the command with that status, and nothing more to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func main() {
	root := &cobra.Command{Use: "krum", SilenceErrors: true, SilenceUsage: true}
	for _, command := range commands {
		root.AddCommand(command())
	}
	err := root.Execute()
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	} else if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
