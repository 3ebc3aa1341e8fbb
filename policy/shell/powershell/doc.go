// Package powershell parses PowerShell code into a syntax tree, in time linear in its length. It evaluates nothing,
// and imports no package of stet.
package powershell
