// A process function whose records tell it what to do. It shows its state as Rust's twin does.

package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"weir"
)

func init() {
	var m Memory
	weir.Process("obey", m.obey, weir.OnTimer(m.ring),
		weir.State("value", &m.value), weir.State("list", &m.list), weir.State("map", &m.entries))
}

type Order struct {
	Act string
	N   int64
}

type Memory struct {
	value   weir.ValueState[int64]
	list    weir.ListState[int64]
	entries weir.MapState[int64, string]
}

type Context = weir.Context[string, string]

func after(start time.Time, millis int64) weir.Timer {
	return weir.EventTimer(start.Add(time.Duration(millis) * time.Millisecond))
}

func (m *Memory) obey(order Order, cx *Context) error {
	now, ok := cx.Time()
	if !ok {
		return errors.New("no time")
	}
	switch n := order.N; order.Act {
	case "add":
		value, _ := m.value.Get()
		m.value.Set(value + n)
	case "forget":
		m.value.Clear()
	case "push":
		m.list.Append(n)
	case "take":
		cx.Emit("took " + m.shownList())
		m.list.Clear()
	case "put":
		m.entries.Set(n%4, strconv.FormatInt(n, 10))
	case "remove":
		cx.Emit("removed " + shownOption(m.entries.Get(n%4)))
		m.entries.Delete(n % 4)
	case "clear":
		m.entries.Clear()
	case "set":
		cx.SetTimer(after(now, n))
	case "delete":
		cx.DeleteTimer(after(now, n))
	case "show":
		m.show(cx)
	default:
		m.list.Append(-1)
		cx.SetTimer(after(now, n))
		cx.Emit("never seen")
		if order.Act != "fail" {
			panic("no such act")
		}
		return errors.New("told to fail")
	}
	return nil
}

func (m *Memory) ring(timer weir.Timer, cx *Context) error {
	switch now := timer.Time(); remainder(now.UnixMilli(), 9) {
	case 0:
		cx.SetTimer(after(now, 2))
	case 3:
		cx.SetTimer(after(now, -2))
	case 4:
		cx.DeleteTimer(after(now, 1))
	case 5:
		m.list.Append(now.UnixMilli())
	case 6:
		return errors.New("a bad time")
	}
	m.show(cx)
	return nil
}

func (m *Memory) show(cx *Context) {
	var entries []string
	for key, value := range m.entries.All() {
		entries = append(entries, fmt.Sprintf("(%d, %q)", key, value))
	}
	value := shownOption(m.value.Get())
	cx.Emit(fmt.Sprintf("%s has %s %s [%s]", cx.Key(), value, m.shownList(), strings.Join(entries, ", ")))
}

func (m *Memory) shownList() string { return strings.ReplaceAll(fmt.Sprint(m.list.Items()), " ", ", ") }

func shownOption[T any](value T, ok bool) string {
	if !ok {
		return "None"
	}
	return fmt.Sprintf("Some(%#v)", value)
}
