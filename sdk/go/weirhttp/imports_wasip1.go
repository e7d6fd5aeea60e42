// The functions of wasi:http that a client needs, and its errors.

package weirhttp

import (
	"errors"
	"unsafe"

	"weir/internal/memory"
	"weir/internal/wasi"
)

//go:wasmimport wasi:http/types@0.2.12 [constructor]fields
func newFields() uint32

//go:wasmimport wasi:http/types@0.2.12 [method]fields.append
//go:noescape
func appendField(fields uint32, name, value string, result unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.12 [method]fields.entries
//go:noescape
func fieldEntries(fields uint32, result unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.12 [resource-drop]fields
func dropFields(fields uint32)

//go:wasmimport wasi:http/types@0.2.12 [constructor]outgoing-request
func newRequest(headers uint32) uint32

//go:wasmimport wasi:http/types@0.2.12 [method]outgoing-request.set-method
func setMethod(request, method uint32, other string) (failed bool)

//go:wasmimport wasi:http/types@0.2.12 [method]outgoing-request.set-scheme
func setScheme(request uint32, isSome bool, scheme uint32, other string) (failed bool)

//go:wasmimport wasi:http/types@0.2.12 [method]outgoing-request.set-authority
func setAuthority(request uint32, isSome bool, authority string) (failed bool)

//go:wasmimport wasi:http/types@0.2.12 [method]outgoing-request.set-path-with-query
func setPath(request uint32, isSome bool, path string) (failed bool)

//go:wasmimport wasi:http/types@0.2.12 [method]outgoing-request.body
//go:noescape
func requestBody(request uint32, result unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.12 [resource-drop]outgoing-request
func dropRequest(request uint32)

//go:wasmimport wasi:http/types@0.2.12 [method]outgoing-body.write
//go:noescape
func outgoingStream(body uint32, result unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.12 [static]outgoing-body.finish
//go:noescape
func finishOutgoing(body uint32, hasTrailers bool, trailers uint32, result unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.12 [resource-drop]outgoing-body
func dropOutgoing(body uint32)

//go:wasmimport wasi:http/outgoing-handler@0.2.12 handle
//go:noescape
func handle(request uint32, hasOptions bool, options uint32, result unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.12 [method]future-incoming-response.subscribe
func subscribeFuture(future uint32) uint32

//go:wasmimport wasi:http/types@0.2.12 [method]future-incoming-response.get
//go:noescape
func getResponse(future uint32, result unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.12 [resource-drop]future-incoming-response
func dropFuture(future uint32)

//go:wasmimport wasi:http/types@0.2.12 [method]incoming-response.status
func responseStatus(response uint32) uint32

//go:wasmimport wasi:http/types@0.2.12 [method]incoming-response.headers
func responseHeaders(response uint32) uint32

//go:wasmimport wasi:http/types@0.2.12 [method]incoming-response.consume
//go:noescape
func responseBody(response uint32, result unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.12 [resource-drop]incoming-response
func dropResponse(response uint32)

//go:wasmimport wasi:http/types@0.2.12 [method]incoming-body.stream
//go:noescape
func incomingStream(body uint32, result unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.12 [resource-drop]incoming-body
func dropIncoming(body uint32)

// errorTexts says what each case of error-code means, in their order.
var errorTexts = []string{
	"looking up the name timed out", "the name cannot be looked up", "no such host", "the host is unavailable",
	"the address is prohibited", "no route to the host", "connection refused", "connection ended",
	"connecting timed out", "reading timed out", "writing timed out", "too many connections", "TLS failed",
	"the certificate is not valid", "the server sent a TLS alert", "the request was denied",
	"the request needs a length", "the request's body has the wrong size", "invalid method", "invalid URL",
	"the URL is too long", "the request's headers are too large", "a header of the request is too large",
	"the request's trailers are too large", "a trailer of the request is too large", "the response is incomplete",
	"the response's headers are too large", "a header of the response is too large",
	"the response's body has the wrong size", "the response's trailers are too large",
	"a trailer of the response is too large", "unknown transfer coding", "unknown content coding",
	"the response timed out", "the upgrade failed", "the server broke the protocol", "the request went in a loop",
	"the host is misconfigured", "internal error",
}

// httpError takes the error-code at a word of a result. The last case may bring a text of its own.
func httpError(result *wasi.Result, word int) error {
	code := int(result.Byte(4 * word))
	if code == len(errorTexts)-1 && result.Byte(4*word+8) != 0 {
		return errors.New(text(result.Words[word+3], result.Words[word+4]))
	}
	return errors.New(errorTexts[code])
}

func text(address, length uint32) string { return string(memory.View[byte](address, length)) }
