// An http.RoundTripper over wasi:http: the request's half.

package weirhttp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"weir/internal/memory"
	"weir/internal/wasi"
)

func init() { http.DefaultTransport = transport{} }

// Both are in the order of WASI's cases, after which comes one for all others.
var (
	methods = []string{"GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH"}
	schemes = []string{"http", "https"}
)

type transport struct{}

func (transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		defer request.Body.Close()
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	outgoing, err := prepare(request)
	if err != nil {
		return nil, err
	}
	var result wasi.Result
	requestBody(outgoing, result.Address())
	body := result.Words[1]
	memory.BeforeImport()
	if handle(outgoing, false, 0, result.Address()); result.Failed() {
		dropOutgoing(body)
		return nil, httpError(&result, 2)
	}
	future := result.Words[2]
	defer dropFuture(future)
	deadline, _ := request.Context().Deadline()
	if err := send(body, request.Body, deadline); err != nil {
		return nil, err
	}
	return receive(future, request, deadline)
}

func prepare(request *http.Request) (uint32, error) {
	scheme, name := slices.Index(schemes, request.URL.Scheme), cmp.Or(request.Method, "GET")
	if scheme < 0 {
		return 0, fmt.Errorf("unsupported protocol scheme %q", request.URL.Scheme)
	}
	method := slices.Index(methods, name)
	if method < 0 {
		method = len(methods)
	}
	headers, err := requestHeaders(request)
	if err != nil {
		return 0, err
	}
	outgoing := newRequest(headers)
	if setMethod(outgoing, uint32(method), name) || setScheme(outgoing, true, uint32(scheme), "") ||
		setAuthority(outgoing, true, request.URL.Host) || setPath(outgoing, true, request.URL.RequestURI()) {
		dropRequest(outgoing)
		return 0, errors.New("invalid method or URL")
	}
	return outgoing, nil
}

func requestHeaders(request *http.Request) (uint32, error) {
	// The host sets such headers as Connection itself.
	const forbidden = 1
	header := http.Header{}
	maps.Copy(header, request.Header)
	header.Del("Content-Length")
	isEmpty := request.Body == nil || request.Body == http.NoBody
	if request.ContentLength > 0 || isEmpty && slices.Contains([]string{"POST", "PUT", "PATCH"}, request.Method) {
		header.Set("Content-Length", strconv.FormatInt(max(request.ContentLength, 0), 10))
	}
	fields := newFields()
	for name, values := range header {
		for _, value := range values {
			var result wasi.Result
			if appendField(fields, name, value, result.Address()); result.Failed() && result.Byte(1) != forbidden {
				dropFields(fields)
				return 0, fmt.Errorf("invalid header %q", name)
			}
		}
	}
	return fields, nil
}

// send writes and ends a request's body.
func send(body uint32, from io.Reader, deadline time.Time) (err error) {
	var result wasi.Result
	if from != nil {
		outgoingStream(body, result.Address())
		stream := wasi.Output{Handle: result.Words[1], Deadline: deadline}
		_, err = io.Copy(&stream, from)
		stream.Drop()
	}
	if err != nil {
		dropOutgoing(body)
		if errors.Is(err, io.ErrClosedPipe) {
			// The connection has failed, or the server has answered early. The response tells which.
			return nil
		}
		return err
	}
	memory.BeforeImport()
	if finishOutgoing(body, false, 0, result.Address()); result.Failed() {
		return httpError(&result, 2)
	}
	return nil
}
