package slurm

import (
	"bytes"
	"os/exec"
	"slices"
	"testing"
)

func TestArray(t *testing.T) {
	a := Array{Command: []string{"sh", "-c", `echo "$KRUM_SHARD $0"`, "it's $(text)"}, Count: 9, Shards: []int{7, 1, 0, 2, 2, 5}, Limit: 2}
	if args, err := a.Arguments(); err != nil || !slices.Contains(args, "--array=0-2,5,7%2") {
		t.Errorf("got %q, %v", args, err)
	}
	task := exec.CommandContext(t.Context(), "sh")
	task.Stdin, task.Env = bytes.NewReader(a.Script()), append(task.Environ(), "SLURM_ARRAY_TASK_ID=5")
	if out, err := task.Output(); string(out) != "5/9 it's $(text)\n" {
		t.Errorf("got %q, %v", out, err)
	}
	a.Options = []string{"--array=1"}
	if _, err := a.Arguments(); err == nil {
		t.Error("the user's --array is accepted")
	}
}
