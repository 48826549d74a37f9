// Package probe holds what a traced build puts into an executable: its index,
// a flag for each probed function, and a hook on files and variables.
//
// The generated code gives Carried its value at link time, and the hook runs
// before any package is initialised, so nothing here may need initialising.
package probe

import "sync/atomic"

// Carried is zero in a plain build. Package instrument repeats its layout.
var Carried struct {
	Index  string // encoded
	Traced bool   // the build has probes
	Hooked bool   // and Hook hears of reads
	Groups []struct {
		Flags []uint32 // one package's; a probe sets its own to 1
		Nodes []int32  // the position of each in the index
	}
}

// Drain calls entered for each function whose flag is set, and clears it.
func Drain(entered func(node int32)) {
	for _, g := range Carried.Groups {
		for i := range g.Flags {
			if atomic.LoadUint32(&g.Flags[i]) != 0 {
				atomic.StoreUint32(&g.Flags[i], 0)
				entered(g.Nodes[i])
			}
		}
	}
}
