//go:build unix

package child

import "syscall"

// A child leads a process group, so that its own subprocesses end with it.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func killGroup(pid int)     { _ = syscall.Kill(-pid, syscall.SIGKILL) }
func killLeftovers(pid int) { killGroup(pid) }
