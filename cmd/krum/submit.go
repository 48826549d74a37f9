package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"krum/internal/filehash"
	"krum/internal/gocmd"
	"krum/internal/remote"
	"krum/internal/slurm"
)

func init() { commands = append(commands, submitCommand) }

func submitCommand() *cobra.Command {
	cmd := goCommand("submit [flags] [build flags] PKG [args]", "Run a program's first unfinished sweep as a Slurm job array",
		`  go tool krum submit --shards 50 --sbatch '--time=2:00:00 --mem=4G' .
  go tool krum submit --wait ./examples/byzantine`, (*tracedBuild).submit)
	cmd.Long = cmd.Short + `.
It builds the traced executable, and submits a task for each shard that has jobs
to run. So submitting again runs only what is missing. The working directory and
the store must be on a filesystem that the nodes share.

  --shards N         split the sweep in N (default: a shard for each job, up to 1000)
  --limit N          run at most N tasks at a time
  --sbatch OPTIONS   options for sbatch; may be repeated
  --wait             wait for the array, and report; the exit status is 1 if jobs are left

The executable and the tasks' logs are kept in ` + submitDir + `.`
	return cmd
}

const submitDir = ".krum-submit"

func (b *tracedBuild) number(flag string, otherwise int) (int, error) {
	values := b.own[flag]
	if len(values) == 0 {
		return otherwise, nil
	}
	n, err := strconv.Atoi(values[len(values)-1])
	if err != nil || n < 1 {
		return 0, usagef("--%s takes a number from 1, and got %q", flag, values[len(values)-1])
	}
	return n, nil
}

func (b *tracedBuild) submit() error {
	var array slurm.Array
	shards, err := b.number("shards", slurm.MostTasks)
	if err == nil {
		array.Limit, err = b.number("limit", 0)
	}
	if err == nil {
		_, err = exec.LookPath("sbatch")
	}
	if err != nil {
		return err
	}
	exe, err := b.keepExecutable()
	if err != nil {
		return err
	}
	submitted := remote.SubmitVariable + "=1"
	plan, err := b.plan(exe, submitted)
	if err != nil || plan == nil {
		if err == nil {
			fmt.Fprintln(b.cmd.OutOrStdout(), "nothing to run")
		}
		return err
	}
	array.Count, array.Name, array.Logs = min(shards, len(plan.Jobs)), filepath.Base(exe), filepath.Dir(exe)
	array.Command, array.Wait = append([]string{exe}, b.rest...), b.own["wait"] != nil
	for _, job := range plan.Jobs {
		if job.Run {
			array.Shards = append(array.Shards, job.Rank%array.Count)
		}
	}
	for _, options := range b.own["sbatch"] {
		array.Options = append(array.Options, gocmd.Split(options)...)
	}
	args, err := array.Arguments()
	if err != nil {
		return usageError{err}
	}
	fmt.Fprintf(escaping(b.cmd.OutOrStdout()), "%s: %s; the logs will be in %s\n", plan.Function, plan.Summary, array.Logs)
	sbatch := exec.Command("sbatch", args...)
	sbatch.Dir, sbatch.Stdin = b.dir, bytes.NewReader(array.Script())
	if err = b.wait(sbatch); !array.Wait || b.interruption() != nil {
		return err
	}
	return b.report(exe, submitted)
}

// report says what is left once an array has ended.
func (b *tracedBuild) report(exe string, env ...string) error {
	left, err := b.plan(exe, env...)
	if err != nil {
		return err
	} else if left == nil {
		fmt.Fprintln(b.cmd.OutOrStdout(), "every job is done")
		return nil
	}
	if err := b.writePlan(left); err != nil {
		return err
	}
	return fmt.Errorf("jobs are left to run; see the logs in %s, and submit again", filepath.Dir(exe))
}

// keepExecutable puts the program where the nodes can read it, and where no
// later build replaces it under a task that is still queued.
func (b *tracedBuild) keepExecutable() (string, error) {
	built, err := b.executable()
	if err != nil {
		return "", err
	}
	data, err := os.ReadFile(built)
	if err != nil {
		return "", err
	}
	root, err := filepath.Abs(b.path(submitDir))
	if err != nil {
		return "", err
	}
	exe := filepath.Join(root, filehash.Bytes(data)[:16], filepath.Base(built))
	if _, err := os.Stat(exe); err == nil {
		return exe, nil
	}
	if err := os.MkdirAll(filepath.Dir(exe), 0o777); err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(root, ".gitignore"), []byte("*\n"), 0o666); err != nil {
		return "", err
	}
	return exe, gocmd.WriteAtomic(exe, data, 0o755)
}
