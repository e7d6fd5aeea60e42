// Functions that reach out, by HTTP, by TCP and to files.

package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"

	"weir"
	_ "weir/weirhttp"
	"weir/weirnet"
)

func init() {
	var asker Asker
	weir.Map("fetch", func(url string) (string, error) { return bodyOf(http.Get(url)) })
	weir.Map("post", post)
	weir.Map("ask", asker.ask, weir.Config(&asker.config), weir.OnOpen(asker.open), weir.OnClose(asker.close))
	weir.Map("contents", contents)
}

func bodyOf(response *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("status %d", response.StatusCode)
	}
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

type Posting struct{ URL, Body string }

func post(posting Posting) (string, error) {
	request, err := http.NewRequest(http.MethodPost, posting.URL, strings.NewReader(posting.Body))
	if err != nil {
		return "", err
	}
	request.Header.Set("x-suite", "yes")
	return bodyOf(http.DefaultClient.Do(request))
}

type Asker struct {
	config struct {
		Host string
		Port int32
	}
	connection net.Conn
	answers    *bufio.Reader
}

func (a *Asker) open(weir.Subtask) (err error) {
	a.connection, err = weirnet.Dial("tcp", net.JoinHostPort(a.config.Host, fmt.Sprint(a.config.Port)))
	a.answers = bufio.NewReader(a.connection)
	return err
}

func (a *Asker) ask(question string) (string, error) {
	if _, err := fmt.Fprintln(a.connection, question); err != nil {
		return "", err
	}
	answer, err := a.answers.ReadString('\n')
	return strings.TrimSuffix(answer, "\n"), err
}

func (a *Asker) close() error { return a.connection.Close() }

func contents(path string) (string, error) {
	text, err := os.ReadFile(path)
	return string(text), err
}
