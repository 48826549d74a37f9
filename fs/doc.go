// Package fs provides the filesystems that a store can live on.
package fs
