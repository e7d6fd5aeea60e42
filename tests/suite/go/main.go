// The functions of the SDK suite, as tests/suite/README.md defines them.
package main

import (
	"encoding/json"
	"time"
)

func main() {}

type Whole struct {
	Flag  bool
	Small int32
	Big   int64
	Ratio float64
	Text  string
	Data  []byte
	At    time.Time
	Doc   json.RawMessage
	Tags  []string
	Grid  [][]int64
	Place Place
	Stops []Place
}

type Place struct {
	City string
	Zip  *int32
}

type Sparse struct {
	Flag  *bool
	Small *int32
	Big   *int64
	Ratio *float64
	Text  *string
	Data  *[]byte
	At    *time.Time
	Doc   *json.RawMessage
	Tags  *[]*string
	Grid  *[]*[]*int64
	Place *SparsePlace
	Stops *[]*SparsePlace
}

type SparsePlace struct {
	City *string
	Zip  *int32
}

type Count struct {
	Word string
	N    int64
}

type Note struct {
	Word string
	Text string
}
