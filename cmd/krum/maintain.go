package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"krum"
)

func init() { commands = append(commands, checkCommand, gcCommand, packCommand, mergeCommand) }

var errArchive = errors.New("an archive cannot be changed; merge it into a directory first")

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check STORE",
		Short: "Verify every job's files against their digests",
		Long: `Verify every job's files against their digests, and name each file at fault.
--repair moves damaged jobs to .damaged, so that they run again. Nothing is deleted.`,
		Example: "  go tool krum check results\n  go tool krum check results --repair",
		Args:    takes("STORE"),
	}
	sweepFlag(cmd)
	asJSON, repair := jsonFlag(cmd), cmd.Flags().Bool("repair", false, "set damaged jobs aside")
	cmd.RunE = withView(func(cmd *cobra.Command, v *view, _ []string) error {
		if *repair && v.archive {
			return errArchive
		}
		progress := startMeter(cmd.ErrOrStderr(), "checking")
		faults, err := v.store.Check(cmd.Context(), &krum.CheckOptions{Sweep: sweepName(cmd), Repair: *repair, Progress: progress.set})
		progress.stop()
		type line struct {
			Key      string `json:"job_key,omitempty"`
			File     string `json:"file"`
			Error    string `json:"error"`
			SetAside bool   `json:"set_aside"`
		}
		lines, out := []line{}, escaping(cmd.OutOrStdout())
		for _, f := range faults {
			if lines = append(lines, line{f.Key, f.File, f.Err.Error(), f.SetAside}); *asJSON {
				continue
			}
			fmt.Fprintln(out, f.Err.Error()+map[bool]string{true: " (set aside)"}[f.SetAside])
		}
		if *asJSON {
			err = cmp.Or(err, writeJSON(cmd.OutOrStdout(), lines))
		} else if err == nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s checked, %s\n", count(int(progress.total.Load()), "attempt"), count(len(faults), "fault"))
		}
		if err == nil && len(faults) > 0 {
			return exitFound
		}
		return err
	})
	return cmd
}

func gcCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gc STORE",
		Short: "Show, or remove, what no result needs",
		Long: `Show dead staging, attempts that were set aside and superseded versions; with
--delete, remove them. Each question keeps the result that was last run or
reused, and a named sweep keeps all of its own. It is safe beside a running sweep.`,
		Example: "  go tool krum gc results\n  go tool krum gc results --delete",
		Args:    takes("STORE"),
	}
	asJSON, remove := jsonFlag(cmd), cmd.Flags().Bool("delete", false, "remove the garbage")
	cmd.RunE = withView(func(cmd *cobra.Command, v *view, _ []string) error {
		if *remove && v.archive {
			return errArchive
		}
		progress := startMeter(cmd.ErrOrStderr(), "collecting")
		garbage, err := v.store.GC(cmd.Context(), &krum.GCOptions{Remove: *remove, Progress: progress.set})
		progress.stop()
		type line struct {
			Path    string `json:"path"`
			Reason  string `json:"reason"`
			Size    int64  `json:"size"`
			Removed bool   `json:"removed"`
		}
		lines, rows, total := []line{}, [][]string(nil), int64(0)
		for _, g := range garbage {
			lines, rows, total = append(lines, line{g.Path, g.Reason, g.Size, *remove}), append(rows, []string{g.Path, sizeText(g.Size), g.Reason}), total+g.Size
		}
		if *asJSON {
			return cmp.Or(err, writeJSON(cmd.OutOrStdout(), lines))
		}
		if err = cmp.Or(err, writeColumns(cmd.OutOrStdout(), "", rows)); err != nil {
			return err
		}
		summary := fmt.Sprintf("%s, %s", count(len(garbage), "item"), sizeText(total))
		if *remove {
			summary = "removed " + summary
		} else if len(garbage) > 0 {
			summary += "; nothing is removed without --delete"
		}
		fmt.Fprintln(cmd.ErrOrStderr(), summary)
		return nil
	})
	return cmd
}

func packCommand() *cobra.Command {
	return copyCommand(&cobra.Command{
		Use:     "pack STORE ARCHIVE",
		Short:   "Pack a store, or one named sweep, into a new archive",
		Long:    "Pack a store, or one named sweep, into a new .zip, .tar, .tar.gz or .tar.zst file.",
		Example: "  go tool krum pack results results.tar.zst\n  go tool krum pack results paper.zip --sweep byzantine",
		Args:    takes("STORE", "ARCHIVE"),
	}, func(path string) (krum.Destination, error) { return krum.ArchiveFile(path), nil })
}

func mergeCommand() *cobra.Command {
	return copyCommand(&cobra.Command{
		Use:   "merge STORE INTO",
		Short: "Merge a store, or one named sweep, into another",
		Long: `Merge a store, or one named sweep, into the store in a directory, which need not exist.
Nothing is deleted: of two attempts under one key, the earlier is set aside.`,
		Example: "  go tool krum merge cluster.tar.zst results",
		Args:    takes("STORE", "INTO"),
	}, func(path string) (krum.Destination, error) {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return nil, errArchive
		}
		return krum.Open(path)
	})
}

func copyCommand(cmd *cobra.Command, open func(path string) (krum.Destination, error)) *cobra.Command {
	sweepFlag(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = withView(func(cmd *cobra.Command, v *view, args []string) error {
		to, err := open(args[0])
		if err != nil {
			return err
		}
		progress := startMeter(cmd.ErrOrStderr(), "copying")
		n, err := v.store.Copy(cmd.Context(), to, &krum.CopyOptions{Sweep: sweepName(cmd), Progress: progress.set})
		if progress.stop(); err != nil {
			return err
		}
		if v.noteUnfinished(cmd); *asJSON {
			return writeJSON(cmd.OutOrStdout(), map[string]int{"attempts": n})
		}
		fmt.Fprintln(cmd.ErrOrStderr(), "copied", count(n, "attempt"))
		return nil
	})
	return cmd
}
