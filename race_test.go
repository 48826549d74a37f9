//go:build race && linux

package krum

const raceEnabled = true
