//! Makes a provider ready for core: its package checked, its protocol known, and as many
//! processes starting as are sure to be needed.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::join_all;
use tfrelay_cache::ProviderCache;
use tfrelay_platform::Environment;
use tfrelay_platform::process::file_identity;
use tfrelay_profile::{self as profile, PackageCheck, ProviderAddress, Record};
use tfrelay_provider::Launch;
use tfrelay_relay::{
    HELD_LIMITS, PlanningProof, Pool, Provider, ProviderQuotas, Residents, Upstream, held_limits,
};
use tfrelay_wire::Protocol;
use tfrelay_workspace::LockedProvider;
use tokio::sync::mpsc;

use super::cannot_relay::OpenError;
use super::packages::{CheckedPackage, check_package};
use super::reattach::Debugged;
use super::{Run, Services, Spec};

impl Run {
    /// Those that attach are kept even if another fails, so that their processes can be stopped.
    pub(super) async fn attach_all(
        &mut self,
        spec: &Spec,
        services: &Services,
        log: mpsc::Sender<String>,
    ) -> Result<(), OpenError> {
        let providers = &spec.workspace.providers;
        // Nothing is executed until every package has passed.
        let checks = join_all(providers.iter().map(|locked| self.check(locked))).await;
        let packages = checks.into_iter().collect::<Result<Vec<_>, _>>()?;
        let attach = |(locked, package)| self.attach(locked, package, spec, services, log.clone());
        let attached = join_all(providers.iter().zip(packages).map(attach)).await;
        let mut outcome = Ok(());
        for provider in attached {
            match provider {
                Ok(provider) => self.providers.push(provider),
                Err(reason) => outcome = Err(reason),
            }
        }
        outcome
    }

    async fn check(&self, locked: &LockedProvider) -> Result<CheckedPackage, OpenError> {
        let recorder = &self.recorder;
        let (span, start_us) = (recorder.telemetry.begin_package_check(), recorder.now_us());
        let provider = locked.clone();
        let store = self.cache.as_ref().map(|cache| cache.store.clone());
        let checking =
            tokio::task::spawn_blocking(move || check_package(&provider, store.as_deref()));
        let package = checking.await.map_err(std::io::Error::other)?;
        let check = PackageCheck {
            provider: locked.address.to_string(),
            start_us,
            duration_us: recorder.now_us() - start_us,
            bytes: package.as_ref().map_or(0, |package| package.bytes),
            remembered: package.as_ref().is_ok_and(|package| package.remembered),
        };
        recorder.telemetry.end_package_check(span, &check);
        recorder.record(&Record::PackageCheck(check));
        Ok(package?)
    }

    async fn attach(
        &self,
        locked: &LockedProvider,
        package: CheckedPackage,
        spec: &Spec,
        services: &Services,
        log: mpsc::Sender<String>,
    ) -> Result<Arc<Provider>, OpenError> {
        let (address, command_line) = (&locked.address, &spec.workspace.command_line);
        let run_cache = self.cache.as_ref();
        let cache = run_cache.and_then(|cache| ProviderCache::new(cache, address, &package.hash.0));
        let sees_requests = !spec.options.no_api_requests;
        let launch = Launch {
            address: address.clone(),
            executable: package.executable,
            package: package.hash,
            directory: command_line.directory.clone(),
            directory_identity: file_identity(&command_line.directory)?,
            environment: environment_of(locked, spec),
            umask: spec.umask,
            served: services.processes.spares.is_some(),
            sees_requests,
            turns_logging_on: sees_requests
                && (spec.applies_fast() || !spec.options.fast.read_ahead.is_empty()),
        };
        let (processes, recorder) = (services.processes.clone(), self.recorder.clone());
        let api = self.context.api.clone();
        let pool = Pool::new(
            launch,
            processes,
            recorder,
            api,
            log,
            locked.most_configurations,
        );
        // A provider that is only in the lock file may never be asked.
        let is_needed = !locked.named_types.is_empty()
            && cache.as_ref().is_some_and(|cache| cache.needs_process());
        let configurations = (locked.sure_configurations).min(command_line.parallelism as usize);
        let most_processes = spec.most_processes(locked);
        let configurations = configurations.min(most_processes.unwrap_or(usize::MAX));
        pool.start_ahead(configurations.max(is_needed.into()));
        if command_line.applies_at_once() {
            pool.expect_apply(locked.sure_configurations);
        }
        let protocol = match learn_protocol(&pool, cache.as_deref(), address, spec).await {
            Ok(protocol) => protocol,
            Err(reason) => {
                pool.close(false).await;
                return Err(reason);
            }
        };
        self.record_provider(address, &locked.version, protocol);
        let upstream = Upstream::Pool(pool.into());
        let types = Some(locked.named_types.clone());
        let mut provider = Provider::new(&self.context, address, protocol, upstream, types);
        provider.cache = cache;
        let sure_to_plan = match command_line.plans_only_the_state() {
            true => locked.sure_configurations.min(1),
            false => locked.sure_configurations,
        };
        let planning = || PlanningProof::new(sure_to_plan, command_line.plans_twice());
        provider.residents = most_processes.map(|it| Residents::new(it, planning()));
        if let Some(queue) = self.context.queue.as_ref().filter(|it| it.is_wide) {
            let cache = run_cache.filter(|_| sees_requests);
            let store = cache.map(|cache| cache.store.clone());
            provider.quotas = Some(ProviderQuotas::new(
                queue,
                address,
                store,
                &spec.environment,
            ));
        }
        if let (true, Ok(owners)) = (spec.workspace.reads_ahead, &spec.workspace.owners) {
            provider.read_ahead(owners);
        }
        Ok(provider.into())
    }

    pub(super) fn front(&self, debugged: &Debugged) -> Arc<Provider> {
        let (address, protocol) = (&debugged.address, debugged.protocol);
        self.record_provider(address, "", protocol);
        let upstream = Upstream::Debugged(debugged.socket.clone());
        Provider::new(&self.context, address, protocol, upstream, None).into()
    }

    fn record_provider(&self, address: &ProviderAddress, version: &str, protocol: Protocol) {
        self.recorder.record(&Record::Provider(profile::Provider {
            provider: address.to_string(),
            version: version.into(),
            protocol: protocol as u32,
        }));
    }
}

fn environment_of(provider: &LockedProvider, spec: &Spec) -> Environment {
    let (mut environment, limits) = (spec.environment.clone(), &spec.options.fast.shared_limits);
    let types = Vec::from_iter(provider.named_types.iter().map(|(_, name)| name.as_str()));
    let inherited = environment.get(HELD_LIMITS).unwrap_or_default();
    if let Some(held) = held_limits(limits, &provider.address, &types, inherited) {
        environment.set(HELD_LIMITS, held);
    }
    environment
}

async fn learn_protocol(
    pool: &Pool,
    cache: Option<&ProviderCache>,
    address: &ProviderAddress,
    spec: &Spec,
) -> Result<Protocol, OpenError> {
    if !spec.workspace.may_be_called {
        // Core wants a number, whether or not it connects.
        return Ok(Protocol::Five);
    }
    if let Some(cache) = cache
        && let Some(protocol) = cache.protocol(pool.umask()).await
    {
        return Ok(protocol);
    }
    let began = Instant::now();
    let handshake = pool.probe().await?;
    if handshake.exposed {
        return Err(OpenError::Exposed(address.clone()));
    }
    if let Some(cache) = cache {
        cache.remember_protocol(pool.umask(), handshake.protocol, began.elapsed());
    }
    Ok(handshake.protocol)
}
