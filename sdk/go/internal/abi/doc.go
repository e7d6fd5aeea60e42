// Package abi is the module's side of wit/functions.wit, in the component model's canonical ABI.
//
// Every type of the contract is aligned to 4 bytes, so a result is a row of words: a string or a list is an address and
// a length, a record is its fields, and a result or an option is a tag and then its payload.
package abi
