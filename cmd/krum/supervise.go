package main

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// A supervisor runs programs in this command's place: with its streams, its
// signals and their exit status. The command has to stay their parent, since
// "go tool" reports success for a tool that a signal kills.
type supervisor struct {
	cmd     *cobra.Command
	signals chan os.Signal
	heard   os.Signal
}

func supervise(cmd *cobra.Command) *supervisor {
	s := &supervisor{cmd: cmd, signals: make(chan os.Signal, 8)}
	signal.Notify(s.signals, forwarded...)
	return s
}

func (s *supervisor) release() { signal.Stop(s.signals) }

func statusOfSignal(sig os.Signal) exitStatus { return exitStatus(128 + int(sig.(syscall.Signal))) }

// interruption returns the status to end with, if a signal has come.
func (s *supervisor) interruption() error {
	select {
	case s.heard = <-s.signals:
	default:
	}
	if s.heard == nil {
		return nil
	}
	return statusOfSignal(s.heard)
}

// wait runs a program to its end. If that is not a success, the error is its exitStatus.
func (s *supervisor) wait(program *exec.Cmd) error {
	if err := s.interruption(); err != nil {
		return err
	}
	program.Stdin, program.Stdout = cmp.Or(program.Stdin, s.cmd.InOrStdin()), cmp.Or(program.Stdout, s.cmd.OutOrStdout())
	program.Stderr = s.cmd.ErrOrStderr()
	if err := program.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- program.Wait() }()
	var last time.Time
	for {
		select {
		case sig := <-s.signals:
			// "go tool" repeats a signal that this process has had too.
			const repeat = 200 * time.Millisecond
			if (sig != s.heard || time.Since(last) > repeat) && !cameFromTerminal(sig) {
				_ = program.Process.Signal(sig)
			}
			s.heard, last = sig, time.Now()
		case err := <-ended:
			exit, ok := errors.AsType[*exec.ExitError](err)
			if !ok {
				return err
			}
			if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return statusOfSignal(status.Signal())
			}
			return exitStatus(exit.ExitCode())
		}
	}
}
