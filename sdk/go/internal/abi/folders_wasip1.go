// Lets package os find the folders that a job allows under the names that the job gives them.

package abi

import (
	"path"
	_ "unsafe" // For go:linkname.
)

//go:linkname workingFolder syscall.cwd
var workingFolder string

//go:linkname allowedFolders syscall.preopens
var allowedFolders []struct {
	descriptor int32
	name       string
}

// Go would start in the first folder, and so look for `data/a.txt` in `data/data`. There is no call that changes this.
func init() {
	workingFolder = "/"
	for i := range allowedFolders {
		allowedFolders[i].name = path.Join("/", allowedFolders[i].name)
	}
}
