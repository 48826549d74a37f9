package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"krum/internal/remote"
)

func init() { commands = append(commands, planCommand) }

func planCommand() *cobra.Command {
	cmd := goCommand("plan [--json] [build flags] PKG [args]", "Show what a program's first unfinished sweep would run, and why",
		"  go tool krum plan ./examples/byzantine\n  go tool krum plan --json . -seeds 10", (*tracedBuild).showPlan)
	cmd.Long = cmd.Short + `.
The program runs up to that sweep and stops there. What it prints goes to standard error.`
	return cmd
}

// plan runs a program up to its first unfinished sweep. It returns nil if there is none.
func (b *tracedBuild) plan(exe string, env ...string) (*remote.Plan, error) {
	file := filepath.Join(b.temp, "plan.json")
	_ = os.Remove(file)
	program := b.program(exe)
	program.Env = append(append(os.Environ(), remote.PlanVariable+"="+file), env...)
	program.Stdout = b.cmd.ErrOrStderr()
	if err := b.wait(program); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	plan := new(remote.Plan)
	return plan, json.Unmarshal(data, plan)
}

func (b *tracedBuild) showPlan() error {
	exe, err := b.executable()
	if err != nil {
		return err
	}
	plan, err := b.plan(exe)
	switch {
	case err != nil:
		return err
	case plan == nil:
		plan = &remote.Plan{Summary: "nothing to run", Jobs: []remote.Job{}}
	}
	if b.own["json"] != nil {
		return writeJSON(b.cmd.OutOrStdout(), plan)
	}
	return b.writePlan(plan)
}

func (b *tracedBuild) writePlan(plan *remote.Plan) error {
	var rows [][]string
	for _, job := range plan.Jobs {
		if job.Run {
			rows = append(rows, []string{job.Key, job.Params, strings.Join(job.Reasons, "; ")})
		}
	}
	if err := writeColumns(b.cmd.OutOrStdout(), "", rows); err != nil {
		return err
	}
	_, err := fmt.Fprintln(escaping(b.cmd.OutOrStdout()), strings.TrimPrefix(plan.Function+": "+plan.Summary, ": "))
	return err
}
