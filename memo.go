package krum

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"krum/internal/value"
)

// Memo returns fn(ctx, params): from the store if a result there still holds, and
// otherwise by running it as a job. Each caller gets a copy of its own.
//
// Inside a job, the step is computed once however many workers ask, and the job
// depends on all that the step does.
//
// The result is stored as CBOR. One that would not come back equal, such as a
// struct with an unexported field, is an error.
func Memo[P, R any](ctx context.Context, store *Store, fn func(context.Context, P) (R, error), params P, opts *Options) (R, error) {
	var none R
	p, err := newPlan(ctx, store, fn, fn == nil, []P{params}, opts, func(ctx context.Context, params P) error {
		result, err := fn(ctx, params)
		if err != nil {
			return err
		}
		return writeResult(ctx, result)
	})
	if err != nil {
		return none, err
	}
	p.memo, p.opts.Name, p.opts.Isolate, p.opts.Shard = true, "", false, Shard{}
	folder, err := p.runStep(ctx)
	if err != nil {
		return none, err
	}
	data, err := readOutput(folder, resultOutput)
	if err != nil {
		return none, err
	}
	result, err := decodeResult[R](data)
	return result, folder.wrap(err)
}

// A step is a memoised call that is under way, or that a sweep's jobs have made.
type step struct {
	sync.Mutex
	folder *Folder
}

// stepLocks keeps a process from computing one step twice at a time.
var stepLocks sync.Map // stepKey → *sync.Mutex

type stepKey struct {
	store *Store
	key   string
}

func (p *plan) runStep(ctx context.Context) (*Folder, error) {
	if err := p.assignKeys(); err != nil {
		return nil, fmt.Errorf("krum: %w", err)
	}
	t, s := p.tasks[0], new(step)
	if caller := CurrentJob(ctx); caller != nil {
		known, _ := caller.inputs.watcher.steps.LoadOrStore(stepKey{p.store, t.Key}, s)
		s = known.(*step)
	}
	s.Lock()
	defer s.Unlock()
	if s.folder == nil {
		lock, _ := stepLocks.LoadOrStore(t.Key, new(sync.Mutex))
		lock.(*sync.Mutex).Lock()
		defer lock.(*sync.Mutex).Unlock()
		if err := p.run(ctx); err != nil {
			return nil, err
		}
		s.folder = t.Folder
	}
	return s.folder, passOn(ctx, s.folder)
}

// resultOutput holds a storedResult.
const resultOutput = "result.cbor"

type storedResult[R any] struct {
	Value  R            `cbor:"value"`
	Digest value.Digest `cbor:"digest"` // by which a reader knows that it has the same value
}

var (
	resultEncoder, _ = cbor.EncOptions{NaNConvert: cbor.NaNConvertNone, InfConvert: cbor.InfConvertNone, Time: cbor.TimeRFC3339Nano}.EncMode()
	resultDecoder, _ = cbor.DecOptions{MaxNestedLevels: 1000, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32, UTF8: cbor.UTF8DecodeInvalid}.DecMode()
)

func writeResult[R any](ctx context.Context, result R) error {
	var h value.Hasher
	digest, _, err := h.Sum("the result", reflect.ValueOf(&result).Elem())
	if err != nil {
		return err
	}
	if h.MetCycle() {
		return errors.New("the result cannot be stored: it refers to itself")
	}
	data, err := resultEncoder.Marshal(storedResult[R]{result, digest})
	if err == nil {
		_, err = decodeResult[R](data)
	}
	if err != nil {
		return fmt.Errorf("the result cannot be stored: %w", err)
	}
	out, err := Output(ctx, resultOutput)
	if err != nil {
		return err
	}
	return errors.Join(writeAll(out, data), out.Close())
}

func decodeResult[R any](data []byte) (none R, err error) {
	var stored storedResult[R]
	if err := resultDecoder.Unmarshal(data, &stored); err != nil {
		return none, err
	}
	if digest, _, err := new(value.Hasher).Sum("", reflect.ValueOf(&stored.Value).Elem()); err != nil || digest != stored.Digest {
		return none, fmt.Errorf("a %v does not come back equal; unexported fields, interface values and time zones are not kept", reflect.TypeFor[R]())
	}
	return stored.Value, nil
}

func readOutput(f *Folder, name string) ([]byte, error) {
	file, err := f.Output(name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	return data, errors.Join(err, file.Close())
}

// passOn makes the current job, if there is one, depend on all that the folders do.
func passOn(ctx context.Context, folders ...*Folder) error {
	r := CurrentJob(ctx)
	for i := 0; r != nil && i < len(folders); i++ {
		deps, err := folders[i].Deps()
		if err != nil {
			return err
		}
		r.inputs.use(*deps)
	}
	return nil
}
