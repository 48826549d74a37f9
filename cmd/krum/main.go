// Krum builds traced programs, and reads and maintains their stores.
// Run it as "go tool krum".
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// commands makes the subcommands. Each file adds its own.
var commands []func() *cobra.Command

// An exitStatus ends the command with that status, and nothing more to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

const (
	exitFailure     exitStatus = 1
	exitUsage       exitStatus = 2
	exitFound       exitStatus = 3 // the command did its work, and found damage or a difference
	exitInterrupted exitStatus = 128 + 2
	exitBrokenPipe  exitStatus = 128 + 13
)

// A usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() { os.Exit(execute(context.Background(), os.Args[1:], os.Stdout, os.Stderr)) }

// execute runs a command line, and returns its exit status.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "krum",
		Short: "Build traced programs, and read and maintain their stores",
		Long: `Krum builds traced programs, and reads and maintains their stores.
A STORE is a directory, or a zip, tar, tar.gz or tar.zst archive of one.

The exit status is 0 for success, 1 for an error, 2 for a mistake in the command
line, and 3 if the command did its work and found damage or a difference.`,
		Example: `  go tool krum ls results --sort accuracy --reverse
  go tool krum plot results loss -o loss.pdf`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	started := false // cobra's own errors are all about usage
	for _, command := range commands {
		cmd := command()
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return run(cmd, args)
			}
		}
		root.AddCommand(cmd)
	}
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	complain(stderr, err)
	if _, ok := errors.AsType[usageError](err); ok || !started {
		fmt.Fprintf(stderr, "Run 'go tool %s --help' for usage.\n", cmd.CommandPath())
		return int(exitUsage)
	}
	return int(exitFailure)
}

func complain(stderr io.Writer, err error) {
	fmt.Fprintln(escaping(stderr), "krum:", strings.TrimPrefix(strings.TrimSpace(err.Error()), "krum: "))
}

// stoppable makes a command end with a status at a signal or a closed pipe,
// since "go tool" reports success for a tool that a signal kills.
func stoppable(run func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		pipe := make(chan os.Signal, 1)
		signal.Notify(pipe, syscall.SIGPIPE)
		defer signal.Stop(pipe)

		cmd.SetContext(ctx)
		ended := make(chan error, 1)
		go func() { ended <- run(cmd, args) }()
		var err error
		select {
		case err = <-ended:
		case <-ctx.Done():
			const toCleanUp = time.Second // a store is sound wherever its writer stops
			select {
			case err = <-ended:
			case <-time.After(toCleanUp):
				err = ctx.Err()
			}
		}
		switch {
		case err != nil && ctx.Err() != nil:
			complain(cmd.ErrOrStderr(), errors.New("interrupted"))
			return exitInterrupted
		case errors.Is(err, syscall.EPIPE):
			return exitBrokenPipe
		}
		return err
	}
}
