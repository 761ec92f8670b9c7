//! Runs a solution against its cases.
//!
//! - Assumes: a job is made only from a case's input, so what is expected stays on the host.
//! - Does not trust: anything that the solution does or gives.

use super::shared::Sandbox;
use wardian_base::executor::block_on;
use wardian_base::{Error, Result};
use wardian_data::judging::{Call, Case, Report, Rules, Verdict};
use wardian_data::{Language, Outcome, Request, ResultFormat, Status, Value};
use wardian_run::{Dialect, Work};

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
        rules.check(cases).map_err(Error::config)?;
        let mut warnings = solution.warnings.clone();
        solution.options.limits.apply(&self.policy().limits, &mut warnings);
        let mut report = Report::begun(solution.id.clone(), warnings);
        for (index, case) in cases.iter().enumerate() {
            let judged = rules.verdict(index, case, self.run_case(solution.again(), case).await?);
            report.passed &= judged.verdict == Verdict::Accepted;
            let is_cancelled = judged.status == Status::Cancelled;
            report.cases.push(judged);
            if is_cancelled || (rules.stops_at_failure && !report.passed) {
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

    fn run_case(&self, mut request: Request, case: &Case) -> impl Future<Output = Result<Outcome>> {
        request.options.seed.get_or_insert(0);
        request.options.result_format =
            if case.call.is_some() { ResultFormat::Exact } else { ResultFormat::None };
        if let Some(stdin) = &case.stdin {
            request = request.stdin(stdin.clone());
        }
        let call = case.call.clone().map(|Call { expression, args, kwargs }| {
            Value::Tuple(vec![expression.into(), Value::Tuple(args), kwargs.into_iter().collect()])
        });
        self.start_work(request, |mut script| {
            script.dialect = Dialect::Plain;
            match call {
                Some(call) if script.code.language == Language::Python => Work::Case(script, call),
                _ => Work::run(script),
            }
        })
    }
}
