// Package child runs one piece of work in a fresh process of the same
// executable, which cannot outlive its parent.
package child

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"krum/internal/gocmd"
)

const variable = "KRUM_CHILD"

var (
	// A child starts as this process did, whatever main has changed since.
	startArgs   = slices.Clone(os.Args)
	startEnv    = os.Environ()
	startDir, _ = os.Getwd()

	marker, ticket string
	cancelled      = make(chan struct{})
)

// The parent holds the other end of standard input. A byte on it asks the child
// to stop, and its end means that the parent is gone.
func init() {
	marker, ticket, _ = strings.Cut(os.Getenv(variable), " ")
	if ticket == "" {
		return
	}
	_ = os.Unsetenv(variable) // The work's own subprocesses are not children in this sense.
	lifeline := os.Stdin
	os.Stdin, _ = os.Open(os.DevNull)
	go func() {
		if n, _ := lifeline.Read(make([]byte, 1)); n > 0 {
			close(cancelled)
			_, _ = io.Copy(io.Discard, lifeline)
		}
		killGroup(os.Getpid())
	}()
}

// Ticket returns what the parent gave Run, or "" if this process is no child.
func Ticket() string { return ticket }

// Begin marks the start of the work. What the child prints from here on is
// passed on, and the context ends if the parent's does.
func Begin(ctx context.Context) (context.Context, context.CancelFunc) {
	_, _ = stdout.WriteString(marker)
	_, _ = stderr.WriteString(marker)
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		<-cancelled
		cancel()
	}()
	return ctx, cancel
}

var stdout, stderr = os.Stdout, os.Stderr

// An Exit says how a child ended.
type Exit struct {
	State   *os.ProcessState
	Began   bool   // it got as far as Begin
	Printed string // the end of its standard error
}

// Run starts a child and waits for it. What it prints after Begin goes to this
// process's streams and to log, and if it never gets there, the rest goes to log.
// Once ctx ends, the child has the time that grace returns before it is killed.
func Run(ctx context.Context, ticket string, log io.Writer, grace func() time.Duration) (Exit, error) {
	exe, err := gocmd.Executable()
	if err != nil {
		return Exit{}, err
	}
	mark := rand.Text()
	out, errOut := &relay{marker: mark, to: os.Stdout, log: log}, &relay{marker: mark, to: os.Stderr, log: log}
	cmd := &exec.Cmd{
		Path: exe, Args: arguments(ctx), Dir: startDir, Env: append(slices.Clone(startEnv), variable+"="+mark+" "+ticket),
		Stdout: out, Stderr: errOut, SysProcAttr: ownGroup(), WaitDelay: time.Second,
	}
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return Exit{}, err
	}
	if err := cmd.Start(); err != nil {
		return Exit{}, err
	}
	ended := make(chan struct{})
	defer close(ended)
	defer context.AfterFunc(ctx, func() {
		_, _ = lifeline.Write([]byte{0})
		select {
		case <-ended:
		case <-time.After(grace()):
			killGroup(cmd.Process.Pid)
		}
	})()
	err = cmd.Wait()
	killLeftovers(cmd.Process.Pid)
	if _, exited := errors.AsType[*exec.ExitError](err); exited || errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	if !errOut.began {
		_, _ = log.Write(slices.Concat(out.recent, errOut.recent))
	}
	return Exit{cmd.ProcessState, errOut.began, string(errOut.recent)}, err
}
