package layout

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"
)

type inner struct {
	Doc  json.RawMessage
	Flag bool
}

type everything struct {
	inner
	Small int32
	Big   int64 `weir:"Big one"`
	Ratio *float64
	Text  string
	Data  []byte
	At    time.Time
	Grid  [][]*inner
	Cache map[int]int `weir:"-"`
}

func samples() (all []everything) {
	for i := range 20 {
		ratio, part := float64(i)/3, inner{json.RawMessage(`[1]`), i%3 == 0}
		all = append(all,
			everything{inner: part, Small: math.MinInt32, Big: math.MaxInt64, At: Time(math.MinInt64)},
			everything{part, -1, 1, &ratio, strings.Repeat("é", i), []byte{0xff}, Time(math.MaxInt64),
				[][]*inner{{nil, &part}, nil}, nil})
	}
	return all
}

func layOut[T any](t *testing.T) *Type {
	laidOut, err := Of(reflect.TypeFor[T]())
	if err != nil {
		t.Fatal(err)
	}
	return laidOut
}

func TestValuesComeBackFromColumns(t *testing.T) {
	builder, want := NewBuilder(layOut[everything](t)), samples()
	for range 2 {
		if err := Write(builder, want); err != nil {
			t.Fatal(err)
		}
		batch, got := builder.Finish(), make([]everything, len(want)-3)
		if Read(builder.Type, &batch, 3, got); !reflect.DeepEqual(got, want[3:]) {
			t.Errorf("got %v", got)
		}
	}
}

func TestValuesComeBackFromState(t *testing.T) {
	codec := Codec[everything]{Type: layOut[everything](t)}
	for _, want := range samples() {
		state, err := codec.Append(nil, want)
		if got, rest := codec.Take(state); err != nil || len(rest) > 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("got %v and %v, with %v left", got, err, rest)
		}
	}
}

func TestAValueThatDoesNotFitNamesItsFieldAndLeavesNothingBehind(t *testing.T) {
	builder := NewBuilder(layOut[everything](t))
	empty := builder.Size()
	for fault, spoil := range map[string]func(a, b *everything){
		"`text` is not valid UTF-8":    func(a, b *everything) { a.Text, b.Text = "\xc3", "\xa9" },
		"`at` is out of":               func(a, _ *everything) { a.At = a.At.Add(-time.Nanosecond) },
		"`grid.doc` is not valid JSON": func(_, b *everything) { b.Grid = [][]*inner{{{}}} },
	} {
		values := samples()
		spoil(&values[0], &values[1])
		if err := Write(builder, values); !strings.Contains(fmt.Sprint(err), fault) || builder.Size() != empty {
			t.Errorf("got %v and %d bytes, want %s", err, builder.Size(), fault)
		}
	}
}

func TestTypesThatWeirLacksAreRefused(t *testing.T) {
	type tree struct{ Children []tree }
	type twice struct{ UserID, UserId int }
	for fault, value := range map[string]any{
		"`a.b` has the type float32": struct{ A []struct{ B float32 } }{},
		"has the type *int":          new(*int),
		"holds itself":               tree{},
		"`user_id` is there twice":   twice{},
		"no fields":                  struct{}{},
	} {
		if _, err := Of(reflect.TypeOf(value)); !strings.Contains(fmt.Sprint(err), fault) {
			t.Errorf("got %v, want %s", err, fault)
		}
	}
}

func TestNamesAreInSnakeCase(t *testing.T) {
	for name, want := range map[string]string{
		"N": "n", "URL": "url", "userID": "user_id", "ItemIDs": "item_ids", "HTTPStatus": "http_status", "P99": "p99",
	} {
		if got := snakeCase(name); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
