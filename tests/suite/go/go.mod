module example/suite

go 1.24

require weir v0.0.0

// `weir` writes its SDK there.
replace weir => ./.weir/sdk/go
