//! The command line. It is the only crate that links both the gateway and the servers.

mod add;
mod approvals;
mod ask_rule;
mod audit;
mod backup;
mod banner;
mod client;
mod credential;
mod definition;
mod doctor;
mod draft;
mod explain;
mod flags;
mod host_file;
mod import;
mod init;
mod keys;
mod login_link;
mod model;
mod output;
mod person;
mod personal_data;
mod review;
mod servers;
mod token;
mod up;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// One MCP endpoint through which hosted agents act for signed-in people
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway and the built-in servers
    Up(up::Up),
    /// Write a commented countersign.toml
    Init(init::Init),
    /// Try an MCP server, and add it to the configuration
    Add(add::Add),
    /// Add every server in a Claude, Cursor or VS Code file to the configuration
    Import(import::Import),
    /// Print an access token
    Token(token::Token),
    /// Print a one-time link into the console
    LoginLink(login_link::LoginLink),
    /// Create, list or revoke tokens for callers that cannot sign in
    #[command(subcommand)]
    Credential(credential::Credential),
    /// Block a person, or export or erase their data
    #[command(subcommand)]
    Person(person::PersonCommand),
    /// List the tools of an MCP endpoint
    Tools(client::Tools),
    /// Call a tool on an MCP endpoint
    Call(client::Call),
    /// Say whether a call would run, and which scope or rule decides
    Explain(explain::Explain),
    /// Show the tools that servers have added, changed or removed, and accept them
    Review(review::Review),
    /// List approvals, and print or check their signed receipts
    #[command(subcommand)]
    Approvals(approvals::Approvals),
    /// Print the audit trail
    Audit(audit::Audit),
    /// List, rotate or revoke the gateway's signing keys, or rotate its secret key
    Keys(keys::Keys),
    /// Write every part's data to one file, which holds the signing keys too
    Backup(backup::Backup),
    /// Fill an empty installation, or the lost parts of one, from a backup
    Restore(backup::Restore),
    /// Give a part whose database is lost an empty one
    StartAfresh(backup::StartAfresh),
    /// Get the embedding model that the built-in servers run
    #[command(subcommand)]
    Model(model::Model),
    /// Check the configuration, the database and every outside service
    Doctor(doctor::Doctor),
}

fn main() -> ExitCode {
    service::run_main(Box::pin(async {
        let outcome = match Cli::parse().command {
            Command::Up(command) => Box::pin(command.run()).await,
            Command::Init(command) => command.run(),
            Command::Add(command) => Box::pin(command.run()).await,
            Command::Import(command) => command.run().await,
            Command::Token(command) => command.run().await,
            Command::LoginLink(command) => command.run().await,
            Command::Credential(command) => command.run().await,
            Command::Person(command) => command.run().await,
            Command::Tools(command) => command.run().await,
            Command::Call(command) => command.run().await,
            Command::Explain(command) => Box::pin(command.run()).await,
            Command::Review(command) => command.run().await,
            Command::Approvals(command) => command.run().await,
            Command::Audit(command) => command.run().await,
            Command::Keys(command) => command.run().await,
            Command::Backup(command) => command.run().await,
            Command::Restore(command) => command.run().await,
            Command::StartAfresh(command) => command.run().await,
            Command::Model(command) => command.run().await,
            Command::Doctor(command) => command.run().await,
        };
        outcome.or_else(output::ignore_closed_pipe)
    }))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_flag_has_an_environment_variable() {
        let mut commands = vec![Cli::command()];
        while let Some(command) = commands.pop() {
            for flag in command.get_arguments().filter(|argument| !argument.is_positional()) {
                assert!(flag.get_env().is_some(), "{} --{}", command.get_name(), flag.get_id());
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
