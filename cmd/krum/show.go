package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"krum"
)

func init() { commands = append(commands, showCommand) }

func showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show STORE KEY",
		Short: "Show what a job was, where it came from and what it wrote",
		Long: `Show a job's parameters, provenance, environment, metrics, files and failure.
KEY is any unique prefix. KEY/ATTEMPT picks another attempt under the same key.`,
		Example: `  go tool krum show results fe77b317
  go tool krum show results fe77b317 --json | jq .manifest.git`,
		Args:              takes("STORE", "KEY"),
		ValidArgsFunction: completing(keysIn),
	}
	sweepFlag(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = withView(func(cmd *cobra.Command, v *view, args []string) error {
		entries, err := v.list()
		if err != nil {
			return err
		}
		job, faults, err := examine(entries, args[0])
		if err != nil {
			return err
		}
		if *asJSON {
			err = writeJSON(cmd.OutOrStdout(), job)
		} else {
			err = job.write(cmd.OutOrStdout())
		}
		return cmp.Or(err, reportDamage(cmd, faults...))
	})
	return cmd
}

// A dossier is all that a store says of one attempt.
type dossier struct {
	Status   string         `json:"status"`
	Path     string         `json:"path"`
	Manifest *krum.Manifest `json:"manifest"`
	Deps     *krum.Deps     `json:"deps"`
	Failure  string         `json:"failure,omitempty"`
	Others   []otherAttempt `json:"other_attempts,omitempty"`

	folder *krum.Folder
}

type otherAttempt struct {
	Attempt string    `json:"attempt"`
	Status  string    `json:"status"`
	Started time.Time `json:"started"`
}

// examine reads the attempt with that name, and returns the faults of the parts that it cannot read.
func examine(entries []krum.Entry, name string) (d *dossier, faults []error, err error) {
	e, err := findAttempt(entries, name)
	if err != nil {
		return nil, nil, err
	}
	d = &dossier{Status: stateOf(e), Path: e.Folder.Path(), folder: e.Folder}
	if d.Manifest, err = e.Folder.Manifest(); err != nil {
		return nil, nil, err
	}
	faults = make([]error, 2)
	if d.Failure, faults[0] = e.Folder.Traceback(); faults[0] != nil {
		d.Failure = ""
	}
	// A failed job need not have a fingerprint.
	if deps, err := e.Folder.Deps(); err == nil || e.Folder.Status() == krum.StatusDone {
		d.Deps, faults[1] = deps, err
	}
	for _, other := range attemptsAt(entries, e.Folder.Key()) {
		if other.Folder != e.Folder {
			d.Others = append(d.Others, otherAttempt{other.Attempt, stateOf(other), other.Timings.Started})
		}
	}
	return d, faults, nil
}

func (d *dossier) write(w io.Writer) error {
	m := d.Manifest
	var page bytes.Buffer
	section := func(title string, rows [][]string) {
		rows = slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })
		if len(rows) > 0 {
			page.WriteString(title + "\n")
			_ = writeColumns(&page, "  ", rows)
		}
	}
	status := d.Status
	if d.Status == stateSuperseded {
		status += " (" + string(m.Status) + ")"
	}
	job := [][]string{
		{"key", d.folder.Key()}, {"attempt", m.Attempt}, {"status", status}, {"folder", d.Path},
		{"function", strings.Trim(m.Callable.String(), ".")}, {"started", timeText(m.Timings.Started)},
	}
	if t := m.Timings; !t.Finished.IsZero() {
		job = append(job, []string{"finished", timeText(t.Finished)}, []string{"duration", briefly(time.Duration(t.Seconds * float64(time.Second)))})
	}
	section("Job", job)
	var params, metrics, files, others [][]string
	for _, p := range m.Params {
		params = append(params, []string{p.Name, cellText(p.Value)})
	}
	section("\nParameters", params)
	section("\nProvenance", d.provenance())
	section("\nEnvironment", environmentRows(m.Environment))
	if d.Deps != nil {
		section("\nWitnesses", sortedRows("", d.Deps.Witnesses))
	}
	for _, name := range slices.Sorted(maps.Keys(m.Metrics)) {
		info, rows := m.Metrics[name], "-"
		if info.Rows != nil {
			rows = count(*info.Rows, "row")
		}
		metrics = append(metrics, []string{name, info.Type, rows, fileSize(info.File), "metrics/" + info.Name})
	}
	section("\nMetrics", metrics)
	for _, name := range slices.Sorted(maps.Keys(m.Files)) {
		files = append(files, []string{name, fileSize(m.Files[name]), abbreviated(m.Files[name].BLAKE3)})
	}
	section("\nFiles", files)
	for _, other := range d.Others {
		others = append(others, []string{other.Attempt, other.Status, timeText(other.Started)})
	}
	section("\nOther attempts", others)
	if d.Failure != "" {
		page.WriteString("\nFailure\n" + indented(strings.ReplaceAll(d.Failure, "\r\n", "\n")))
	}
	_, err := page.WriteTo(escaping(w))
	return err
}

func (d *dossier) provenance() [][]string {
	m := d.Manifest
	rows := [][]string{{"code", codeText(m.Code)}, {"owned", strings.Join(m.Owned, ", ")}}
	if g := m.Git; g == nil {
		rows = append(rows, []string{"git", "no repository"})
	} else {
		dirty := "unknown"
		if g.Dirty != nil {
			dirty = strconv.FormatBool(*g.Dirty)
		}
		rows = append(rows, []string{"commit", g.Commit}, []string{"branch", g.Branch}, []string{"dirty", dirty}, []string{"unknown", g.Unknown})
	}
	if d.Deps == nil {
		return rows
	}
	if d.Deps.Called != nil {
		rows = append(rows, []string{"traced", count(len(d.Deps.Called), "declaration") + " used"})
	}
	for _, doubt := range d.Deps.Doubts {
		rows = append(rows, []string{"never reused", doubt})
	}
	return rows
}

func codeText(c krum.Code) string {
	if c.Version != "" {
		return fmt.Sprintf("version %q", c.Version)
	}
	return strings.TrimSpace(c.Kind + " " + abbreviated(c.Hash))
}

func environmentRows(env krum.Environment) [][]string {
	rows := [][]string{{"go", env.Go}, {"python", env.Python}, {"implementation", env.Implementation}, {"platform", env.Platform}}
	if lock := cmp.Or(env.GoSum, env.UVLock); lock != nil {
		rows = append(rows, []string{"lock file", lock.Path + " " + abbreviated(lock.Hash)})
	}
	return slices.Concat(rows, sortedRows("build ", env.Settings), sortedRows("module ", env.Packages))
}

func sortedRows(prefix string, values map[string]string) (rows [][]string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		rows = append(rows, []string{prefix + name, cellText(abbreviated(values[name]))})
	}
	return rows
}

// abbreviated shortens a hash, and leaves any other text whole.
func abbreviated(text string) string {
	if len(text) >= 32 && strings.Trim(text, "0123456789abcdef") == "" {
		return text[:16]
	}
	return text
}

func fileSize(f krum.File) string {
	if f.BLAKE3 == "" {
		return "-"
	}
	return sizeText(f.Size)
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format("2006-01-02 15:04:05 MST")
}
