// An http.RoundTripper over wasi:http: the response's half.

package weirhttp

import (
	"io"
	"net/http"
	"strconv"
	"time"

	"weir/internal/memory"
	"weir/internal/wasi"
)

func receive(future uint32, request *http.Request, deadline time.Time) (*http.Response, error) {
	if err := wasi.Wait(subscribeFuture(future), deadline); err != nil {
		return nil, err
	}
	// The result is inside an option and another result, which only say that it is ready and was not taken before.
	var result wasi.Result
	memory.BeforeImport()
	if getResponse(future, result.Address()); result.Byte(16) != 0 {
		return nil, httpError(&result, 6)
	}
	incoming := result.Words[6]
	defer dropResponse(incoming)
	status := int(responseStatus(incoming))
	response := &http.Response{
		Status:        strconv.Itoa(status) + " " + http.StatusText(status),
		StatusCode:    status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        headerOf(incoming),
		Body:          bodyOf(incoming, deadline),
		ContentLength: -1,
		Request:       request,
	}
	if length, err := strconv.ParseInt(response.Header.Get("Content-Length"), 10, 64); err == nil {
		response.ContentLength = length
	}
	return response, nil
}

func headerOf(response uint32) http.Header {
	var result wasi.Result
	fields, header := responseHeaders(response), http.Header{}
	defer dropFields(fields)
	memory.BeforeImport()
	fieldEntries(fields, result.Address())
	for _, entry := range memory.View[[4]uint32](result.Words[0], result.Words[1]) {
		header.Add(text(entry[0], entry[1]), text(entry[2], entry[3]))
	}
	return header
}

// body frees its handles at its end, also if it is never closed.
type body struct {
	handle uint32
	stream wasi.Input
	// ended is what reading gives once the handles are gone.
	ended error
}

func bodyOf(response uint32, deadline time.Time) io.ReadCloser {
	var result wasi.Result
	responseBody(response, result.Address())
	handle := result.Words[1]
	incomingStream(handle, result.Address())
	return &body{handle: handle, stream: wasi.Input{Handle: result.Words[1], Deadline: deadline}}
}

func (b *body) Read(into []byte) (int, error) {
	if b.ended != nil {
		return 0, b.ended
	}
	count, err := b.stream.Read(into)
	if err != nil {
		b.end(err)
	}
	return count, err
}

func (b *body) Close() error {
	b.end(http.ErrBodyReadAfterClose)
	return nil
}

func (b *body) end(reason error) {
	if b.ended == nil {
		b.stream.Drop()
		dropIncoming(b.handle)
	}
	b.ended = reason
}
