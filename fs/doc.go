// Package fs provides the filesystems that a store can live on. Each is an
// [afero.Fs] whose root is the store's root, and that no name leads out of.
package fs
