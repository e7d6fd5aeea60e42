// What only some SDKs can do, for `tests/e2e/languages.rs`.

package main

import "weir"

func init() {
	weir.Map("spoil", func(text string) (string, error) { return text + "\xff", nil }) // The error's place.
}
