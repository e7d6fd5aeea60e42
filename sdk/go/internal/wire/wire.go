// Package wire has the types of wit/functions.wit as plain Go, so that all but their lowering runs in native tests.
package wire

// Kind is a field's type.
type Kind uint8

// The kinds, in the contract's order.
const (
	Bool Kind = iota
	Int32
	Int64
	Float64
	String
	Bytes
	Timestamp
	JSON
	List
	Struct
)

// Field is one of a flattened type's fields.
type Field struct {
	Name     string
	Kind     Kind
	Optional bool
	Children int
}

// Shape is what a function takes or gives.
type Shape struct {
	Bare   bool
	Fields []Field
}

// Column holds the values of one field.
type Column struct {
	Validity []byte
	Offsets  []uint32
	Values   []byte
}

// Span gives the bytes of a row of text or bytes.
func (c *Column) Span(row int) []byte {
	return c.Values[c.Offsets[row]:c.Offsets[row+1]:c.Offsets[row+1]]
}

// Batch holds records as columns.
type Batch struct {
	Rows    int
	Columns []Column
}

// FunctionKind says how a function is called.
type FunctionKind uint8

// The kinds up to Migrate are in the contract's order. The others have interfaces of their own.
const (
	Map FunctionKind = iota
	Filter
	FlatMap
	Key
	Reduce
	Partition
	Migrate
	Process
	Window
	Source
	Sink
)

// StateKind says what a state holds for a key.
type StateKind uint8

// The kinds, in the contract's order.
const (
	ValueState StateKind = iota
	ListState
	MapState
	BroadcastState
)

// State describes one of a process function's states.
type State struct {
	Name  string
	Kind  StateKind
	Types []Field
}

// SideOutput describes one of a process function's side outputs.
type SideOutput struct {
	Name  string
	Shape Shape
}

// Signature describes a function of any kind, which leaves out what it has no use for.
type Signature struct {
	Name                                 string
	Kind                                 FunctionKind
	Input, Output, Config, Key, Position Shape
	Right                                *Shape
	SideOutputs                          []SideOutput
	States                               []State
	HasTimers                            bool
}

// Cause is what an event stems from.
type Cause uint32

// The causes, in the contract's order.
const (
	Left Cause = iota
	Right
	EventTimer
	ProcessingTimer
)

// Event is one step of a process function, laid out as the host sends it.
type Event struct {
	Slot            uint32
	Cause           Cause
	Time, Watermark int64
}

// Call has the arguments of any call. Its slices are valid only during that call.
type Call struct {
	// Input is the records, or a source's position.
	Input Batch
	// Stored is a reducer's accumulators, or a process function's keys.
	Stored         Batch
	Partitions     int
	Slots, Sources []uint32
	// Accumulators is how many of them the call must give, if it is of `accumulate`.
	Accumulators int
	IsAccumulate bool
	Events       []Event
	Now          int64
}

// Failure is the error of one row, step or event.
type Failure struct {
	Row int
	Error
}

// Error is an error as the host takes it.
type Error struct {
	Message   string
	Temporary bool
}

// Output is records, and the input row that each stems from.
type Output struct {
	Records Batch
	Parents []uint32
}

// Outcome is the result of any call. Its slices are valid until the next one.
type Outcome struct {
	Consumed int
	Output
	SideOutputs []Output
	Failures    []Failure
	Changes     []byte
	Position    Batch
}

// Function is a user's function with its types erased.
type Function struct {
	Signature
	Open         func(config Batch, index, count int) *Error
	Run          func(*Call) Outcome
	Flush, Close func() *Error
}

// Functions are those that the program has registered.
var Functions []*Function

// Collections reads a process function's lists and maps.
type Collections interface {
	Read(state, slot int) []byte
	LookUp(state, slot int, key []byte) []byte
}

// Host is set inside Weir, and nil in a user's native test.
var Host Collections
