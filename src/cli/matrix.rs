//! `shakedown matrix`.

use serde_json::{Map, Value, json};

use super::exit::{Exit, say};
use crate::{
    model::ProviderKind,
    run::{self, ClusterOptions, Context, Failure, Options, StackOptions},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    stack: StackOptions,
    /// Pins the provider
    #[arg(long, value_name = "PROVIDER")]
    cluster: Option<ProviderKind>,
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One cell a line, after the shard that runs it alone
    Text,
    /// A list of cells, each with its name, shard and values
    Json,
    /// The same as `strategy.matrix` of GitHub Actions takes it, on one line
    Github,
}

pub async fn run(args: Args, context: &Context) -> Result<Exit, Failure> {
    let options = Options {
        stack: args.stack,
        cluster: Some(ClusterOptions { cluster: args.cluster, ..ClusterOptions::default() }),
    };
    let plans = context.unless_interrupted(run::plan(&options, &context.reader)).await?;
    let cells = plans.iter().zip(1..).map(|(plan, number)| {
        let mut cell: Map<_, _> = plan.cell.iter().map(|(axis, value)| (axis.clone(), json!(value))).collect();
        let shard = format!("{number}/{}", plans.len());
        cell.extend([("name".into(), json!(plan.name)), ("shard".into(), json!(shard))]);
        (format!("{shard}\t{}", plan.name), Value::Object(cell))
    });
    let (lines, cells): (Vec<_>, Vec<_>) = cells.unzip();
    say(match args.format {
        Format::Text => lines.join("\n"),
        Format::Json => format!("{:#}", json!(cells)),
        Format::Github => json!({"include": cells}).to_string(),
    });
    Ok(Exit::Conforms)
}
