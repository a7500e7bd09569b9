#![cfg(test)]

mod jobs;
mod opening;
