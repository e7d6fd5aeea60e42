// Package weirhttp lets net/http reach what a function's `allow: { http: [...] }` lists. Importing it is enough:
//
//	import _ "weir/weirhttp"
//
// It replaces http.DefaultTransport, which every client without a transport of its own uses. Weir does the TLS, and the
// client follows redirects as always. In a native test, the package changes nothing.
package weirhttp
