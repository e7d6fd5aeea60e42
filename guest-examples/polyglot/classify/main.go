// Finds the section of the site that a request is for.
package main

import (
	"net/url"
	"strings"

	"weir"
)

func init() {
	weir.Map("classify", classify)
}

func main() {}

// Request declares only the field that is read here.
type Request struct {
	URL string `weir:"url"`
}

// Place is added to the request's fields.
type Place struct {
	Section string
}

func classify(request Request) (Place, error) {
	parsed, err := url.ParseRequestURI(request.URL)
	if err != nil {
		return Place{}, err
	}
	first, _, _ := strings.Cut(strings.TrimPrefix(parsed.Path, "/"), "/")
	return Place{Section: "/" + strings.ToLower(first)}, nil
}
