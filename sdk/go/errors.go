// A function's errors and panics, as the host is told of them.

package weir

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"strings"
	"syscall"

	"weir/internal/wire"
)

// Temporary marks an error whose fault lies outside the record, such as in a service that is down. The record is then
// never set aside, and the job restarts. The mark survives wrapping with %w. Temporary(nil) is nil.
func Temporary(err error) error {
	if err == nil {
		return nil
	}
	return temporaryError{err}
}

// IsTemporary says whether [Temporary] has marked an error, or one that it wraps.
func IsTemporary(err error) bool { return errors.As(err, new(temporaryError)) }

type temporaryError struct{ error }

func (e temporaryError) Unwrap() error { return e.error }

// guarded runs the user's code, and turns a panic into an error.
func guarded(run func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v%s", value, userFrames())
		}
	}()
	return run()
}

// userFrames lists the calls that led to the current panic as Go does, without the runtime's and the SDK's.
func userFrames() string {
	var trace strings.Builder
	var counters [32]uintptr
	frames := runtime.CallersFrames(counters[:runtime.Callers(0, counters[:])])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); isUsers(frame.Function) {
			fmt.Fprintf(&trace, "\n%s\n\t%s:%d", frame.Function, frame.File, frame.Line)
		}
	}
	return trace.String()
}

func isUsers(function string) bool {
	for _, own := range []string{"runtime.", "internal/", "weir.", "weir/", "weir:"} {
		if strings.HasPrefix(function, own) {
			return false
		}
	}
	return true
}

// reporting adapts one of the user's hooks to the host.
func reporting(hook func() error) func() *wire.Error {
	return func() *wire.Error {
		if err := guarded(hook); err != nil {
			failed := failure(0, err)
			return &failed.Error
		}
		return nil
	}
}

func failure(row int, err error) wire.Failure {
	// Unlike a call of Error, Sprint survives a nil pointer in an error.
	message := strings.ToValidUTF8(fmt.Sprint(err), "\uFFFD")
	if file := new(fs.PathError); errors.As(err, &file) && file.Op == "open" && file.Err == syscall.EBADF {
		message += " (the file is in no folder that `read` in the function's `allow` lists)"
	}
	return wire.Failure{Row: row, Error: wire.Error{Message: message, Temporary: IsTemporary(err)}}
}

// failedAt is the outcome of a call that one step has undone.
func failedAt(step int, err error) wire.Outcome {
	return wire.Outcome{Failures: []wire.Failure{failure(step, err)}}
}
