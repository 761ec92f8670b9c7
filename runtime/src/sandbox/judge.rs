//! Runs a solution against its cases.
//!
//! - Assumes: a job is made only from a case's input, so what is expected stays on the host.
//! - Does not trust: anything that the solution does or gives.

use std::pin::Pin;
use std::sync::Arc;

use super::driver::Admitted;
use super::runs::drive_alone;
use super::shared::Sandbox;
use wardian_base::executor::block_on;
use wardian_base::{Error, Result, fork};
use wardian_data::judging::{Call, Case, CaseReport, Question, Report, Rules};
use wardian_data::{Language, Outcome, Request, ResultFormat, Value};
use wardian_run::{Dialect, Groundwork, Task, Trial, Work};

impl Sandbox {
    /// Runs each case in a fresh instance, and compares on the host.
    ///
    /// `solution` has the code, and whatever all the cases share, such as limits and files. Its
    /// seed is 0 unless it has one, so that a verdict repeats. It is an error of the kind `Config` if there
    /// are no cases, or one expects nothing.
    ///
    /// ```
    /// use wardian::judging::{Case, Rules};
    /// let sandbox = wardian::Sandbox::new(wardian::Policy::default())?;
    /// let solution = wardian::Request::new("def add(a, b): return a + b");
    /// let cases = [Case::call("add", [1.into(), 2.into()]).expect_result(3)];
    /// assert!(sandbox.judge_blocking(solution, &cases, &Rules::default())?.passed);
    /// # Ok::<(), wardian::Error>(())
    /// ```
    pub async fn judge(&self, solution: Request, cases: &[Case], rules: &Rules) -> Result<Report> {
        let (judging, mut report) = Judging::begin(self, solution, cases, rules)?;
        for (index, case) in cases.iter().enumerate() {
            if !report.add(judging.judge(index, case, rules).await?, rules) {
                break;
            }
        }
        Ok(report)
    }

    /// [`judge`](Self::judge), on the calling thread.
    pub fn judge_blocking(
        &self,
        solution: Request,
        cases: &[Case],
        rules: &Rules,
    ) -> Result<Report> {
        block_on(self.judge(solution, cases, rules))
    }
}

/// One solution, whose cases can be judged in any order, and side by side.
pub struct Judging {
    sandbox: Sandbox,
    solution: Request,
    groundwork: Arc<Groundwork>,
}

impl Judging {
    /// Also gives the report that the cases are to be [added](Report::add) to, in their order.
    pub fn begin(
        sandbox: &Sandbox,
        solution: Request,
        cases: &[Case],
        rules: &Rules,
    ) -> Result<(Self, Report)> {
        rules.check(&solution, cases).map_err(Error::config)?;
        let mut warnings = solution.warnings.clone();
        let limits = &sandbox.policy().limits;
        solution.options.limits.apply(limits, &mut warnings);
        for case in cases {
            let mut own = Vec::new();
            case.limits.apply(limits, &mut own);
            warnings.extend(own.pop().filter(|_| warnings.is_empty()));
        }
        let report = Report::begun(solution.id.clone(), warnings);
        let groundwork =
            Groundwork::new(rules.prelude.clone(), rules.module_name().into(), cases.len());
        Ok((Self { sandbox: sandbox.clone(), solution, groundwork: groundwork.into() }, report))
    }

    /// `index` is what a checker gets.
    pub async fn judge(&self, index: usize, case: &Case, rules: &Rules) -> Result<CaseReport> {
        Ok(rules.verdict(index, case, self.run(case).await?))
    }

    /// Boxed, or a caller that spawns a judge would have a type deeper than the compiler follows.
    fn run(&self, case: &Case) -> Pin<Box<dyn Future<Output = Result<Outcome>> + Send>> {
        let mut request = case.applied_to(self.solution.again());
        request.options.seed.get_or_insert(0);
        let task = match &case.question {
            Question::Script => Task::Script,
            Question::Call(Call { expression, args, kwargs }) => Task::Call(Value::Tuple(vec![
                expression.as_str().into(),
                Value::Tuple(args.clone()),
                kwargs.iter().cloned().collect(),
            ])),
            Question::Test(code) => Task::Test(code.clone()),
        };
        request.options.result_format = match task {
            Task::Script => ResultFormat::None,
            Task::Call(_) | Task::Test(_) => ResultFormat::Exact,
        };
        // For one case, a copy would cost more than it saves.
        let shares_its_start = self.groundwork.cases > 1 && case.is_like_the_others();
        let trial = Trial { task, groundwork: self.groundwork.clone(), shares_its_start };
        let work = |mut script: wardian_run::Script| {
            script.dialect = Dialect::Plain;
            match script.code.language {
                Language::Python => Work::Case(script, trial),
                Language::Shell => Work::Command(script),
            }
        };
        let (output, value) = case.room_for_the_answer();
        let admit = || Admitted::new(&self.sandbox, request, work);
        Box::pin(fork::guarded(|| drive_alone(admit().map(|call| call.with_room(output, value)))))
    }
}
