package main

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"krum"
	"krum/internal/cell"
	"krum/internal/export"
	"krum/internal/rows"
)

// A lastValue is what a job last pushed to a metric. It is zero if there is none.
type lastValue struct {
	cell any
	json json.RawMessage
}

func (v lastValue) String() string {
	if f, ok := v.cell.(float64); ok {
		return strconv.FormatFloat(f, 'g', 6, 64)
	}
	return cellText(v.cell)
}

// readLastValues fills in each job's last values, and returns the faults that left any out.
func readLastValues(ctx context.Context, jobs []*listed, metrics []string, progress *meter) (faults []error, err error) {
	if len(metrics) == 0 {
		return nil, nil
	}
	progress.set(0, len(jobs))
	faults = make([]error, len(jobs))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0) + 2)
	for i, job := range jobs {
		job.last = make([]lastValue, len(metrics))
		group.Go(func() error {
			for m := 0; m < len(metrics) && job.Err == nil && ctx.Err() == nil; m++ {
				var fault error
				job.last[m], fault = readLast(job.Folder, metrics[m])
				faults[i] = errors.Join(faults[i], fault)
			}
			progress.done.Add(1)
			return ctx.Err()
		})
	}
	err = group.Wait()
	return slices.DeleteFunc(faults, func(err error) bool { return err == nil }), err
}

func readLast(f *krum.Folder, metric string) (last lastValue, err error) {
	stream, err := f.Stream(metric)
	if errors.Is(err, krum.ErrUnknownMetric) {
		return last, nil
	} else if err != nil {
		return last, err
	}
	for part, err := range stream.Parts() {
		if err != nil {
			return lastValue{}, err
		}
		i := part.Len() - 1
		if i < 0 {
			continue
		}
		switch last = (lastValue{part.Text(i), export.AppendValue(nil, part, i)}); part.Type() {
		case rows.Float:
			last.cell = part.Float(i)
		case rows.Int:
			last.cell = cell.Parse(part.Text(i))
		}
	}
	return last, nil
}
