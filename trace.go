package krum

import "maps"

// RecordCalled records the declarations that the job entered, with their
// hashes. Nil means that it was not traced, which is not the same as empty.
func (w *Writer) RecordCalled(called map[string]string) { w.deps.Called = maps.Clone(called) }

// Called returns the declarations that the job entered, with their hashes, and
// whether it was traced at all.
func (f *Folder) Called() (called map[string]string, traced bool, err error) {
	deps, err := f.Deps()
	if err != nil {
		return nil, false, err
	}
	return deps.Called, deps.Called != nil, nil
}

// observe starts to record what a task's job depends on, in the process that
// runs it. The caller calls stop once the job has returned, before closing r.
func (p *plan) observe(t *task, r *Recorder) (stop func()) {
	r.inputs.inherit(Deps{Doubts: t.needs.doubts})
	r.inputs.add(t.needs.watched...)
	return func() {}
}
