package faultfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

func sortedNames(entries map[string]*inode) []string { return slices.Sorted(maps.Keys(entries)) }

// replay keeps the durable changes, some of the others, and those that any kept
// change builds on: what freed its new name, and what moved its node before.
func (f *FS) replay(chance *rand.Rand) map[*inode]map[string]*inode {
	kept := make([]bool, len(f.log))
	odds := []float64{0, 0.5, 0.9}[chance.IntN(3)]
	for i, c := range slices.Backward(f.log) {
		if kept[i] = kept[i] || c.durable || chance.Float64() < odds; !kept[i] {
			continue
		}
		for j, earlier := range f.log[:i] {
			kept[j] = kept[j] || earlier.node == c.node || c.to.dir != nil && earlier.from == c.to
		}
	}
	dirs := map[*inode]map[string]*inode{}
	for i, c := range f.log {
		if !kept[i] {
			continue
		}
		if dirs[c.from.dir][c.from.name] == c.node {
			delete(dirs[c.from.dir], c.from.name)
		}
		if c.to.dir != nil && dirs[c.to.dir] == nil {
			dirs[c.to.dir] = map[string]*inode{}
		}
		if c.to.dir != nil {
			dirs[c.to.dir][c.to.name] = c.node
		}
	}
	return dirs
}
