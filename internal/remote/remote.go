// Package remote is how the krum command steers a program that it has built:
// through the environment, and a file that the program writes.
package remote

const (
	// ShardVariable holds "i/n".
	ShardVariable = "KRUM_SHARD"
	// PlanVariable names a file. The program writes the Plan of its first
	// unfinished sweep there, and exits.
	PlanVariable = "KRUM_PLAN"
	// SubmitVariable is set for a submitted program. It computes memoised steps
	// even while it plans, and as a task it exits after its first unfinished sweep.
	SubmitVariable = "KRUM_SUBMIT"
)

// A Plan is what a sweep would do.
type Plan struct {
	Function string `json:"function"`
	Name     string `json:"name,omitempty"`
	Summary  string `json:"summary"`
	Jobs     []Job  `json:"jobs"`
}

// A Job is one distinct job of a Plan.
type Job struct {
	Key     string   `json:"job_key"`
	Run     bool     `json:"run"`
	Params  string   `json:"params"`
	Reasons []string `json:"reasons,omitempty"`
	Rank    int      `json:"rank"` // of n shards, it belongs to number Rank % n
}
