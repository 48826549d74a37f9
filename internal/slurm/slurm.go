// Package slurm spells out a job array for sbatch.
package slurm

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"krum/internal/remote"
)

// MostTasks is how many indices Slurm allows an array by default.
const MostTasks = 1000

// An Array runs one command for some of a sweep's shards.
type Array struct {
	Name    string
	Command []string
	Count   int   // of all shards, which Slurm's own count of a partial array is not
	Shards  []int // those to run, in any order
	Limit   int   // on the tasks that run at a time, if not zero
	Logs    string
	Wait    bool
	Options []string // the user's, which override the defaults
}

// Arguments returns those of sbatch, which reads Script on its standard input.
func (a Array) Arguments() ([]string, error) {
	for _, option := range a.Options {
		if name, _, _ := strings.Cut(option, "="); strings.HasPrefix(name, "-a") || name == "--array" || name == "--wrap" {
			return nil, errors.New("krum chooses sbatch's --array and script; use --shards and --limit")
		}
	}
	indices := ranges(a.Shards)
	if a.Limit > 0 {
		indices += "%" + strconv.Itoa(a.Limit)
	}
	logs := filepath.Join(strings.ReplaceAll(a.Logs, "%", "%%"), "%A_%a.log")
	args := []string{"--job-name=" + a.Name, "--array=" + indices, "--output=" + logs, "--open-mode=append"}
	if a.Wait {
		args = append(args, "--wait")
	}
	return append(args, a.Options...), nil
}

// ranges spells numbers as "0-3,7".
func ranges(numbers []int) string {
	numbers = slices.Compact(slices.Sorted(slices.Values(numbers)))
	var parts []string
	for start := 0; start < len(numbers); {
		end := start
		for end+1 < len(numbers) && numbers[end+1] == numbers[end]+1 {
			end++
		}
		part := strconv.Itoa(numbers[start])
		if end > start {
			part += "-" + strconv.Itoa(numbers[end])
		}
		parts, start = append(parts, part), end+1
	}
	return strings.Join(parts, ",")
}

// Script returns what each task runs.
func (a Array) Script() []byte {
	script := fmt.Appendf(nil, "#!/bin/sh\nexport %s=1 %s=\"$SLURM_ARRAY_TASK_ID/%d\"\nexec", remote.SubmitVariable, remote.ShardVariable, a.Count)
	for _, word := range a.Command {
		script = fmt.Appendf(script, " '%s'", strings.ReplaceAll(word, "'", `'\''`))
	}
	return append(script, '\n')
}
