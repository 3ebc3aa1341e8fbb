// Package ui owns the format of stet's output: escaping, tables, JSON objects, colour, prompts and progress.
// It may import engine, policy and platform, and no package of fs.
package ui
