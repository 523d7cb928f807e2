// Package guard decides which copies of the OVN databases may be promoted and
// which master a copy may follow.
//
// It is pure: reports, witness and policy go in, verdicts come out. It does no
// I/O and reads no clock, so every command that calls it reaches the same
// answer from the same evidence.
package guard
