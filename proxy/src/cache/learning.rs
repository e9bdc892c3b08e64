//! Decides which environment's entries a run's unconfigured calls to one package share, and adds
//! what the run finds out to the package's [`Evidence`]. Nothing that core waits for reads the
//! package or waits for another run.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, UNIX_EPOCH};

use blake3::Hash;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, watch};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::disk::Disk;
use super::entry::{Entry, NO_PATHS};
use super::evidence::{Class, Evidence, Observation};
use super::keyring::Key;
use super::options::CacheOptions;
use super::store::Store;
use super::tiers::Tiers;
use super::variables::{Fingerprint, Variables, digest_of, searched_as, with_inputs_as_one};
use crate::environment::Environment;
use crate::wire::{Method, Protocol, digest_message};

/// Tells, for each name, whether the package's bytes hold it. Gives up once the token is cancelled.
pub type Search = dyn Fn(&[&str], &CancellationToken) -> io::Result<Vec<bool>> + Send + Sync;

#[derive(Clone)]
pub struct Package {
    pub hash: String,
    pub search: Arc<Search>,
}

/// What was known when the run began.
pub struct Standing {
    variables: Fingerprint,
    own_id: Hash,
    /// None for an environment that is in no class yet.
    pub class: Option<Class>,
    /// The variables that keep it out of the nearest class. None if there is no class.
    pub culprits: Option<BTreeSet<String>>,
}

pub struct Learner {
    tiers: Arc<Tiers>,
    package: Package,
    variables: Arc<Variables>,
    standing: OnceCell<Standing>,
    evidence: Mutex<Evidence>,
    /// The class that new entries go to, once that is known.
    settled: watch::Sender<Option<Hash>>,
    observed: AtomicBool,
    /// The live schema is not that of the class.
    refuted: AtomicBool,
    /// No schema came, and none will.
    abandoned: CancellationToken,
}

impl Learner {
    pub fn new(tiers: Arc<Tiers>, package: Package, variables: Arc<Variables>) -> Arc<Self> {
        Arc::new(Self {
            tiers,
            package,
            variables,
            standing: OnceCell::new(),
            evidence: Mutex::default(),
            settled: watch::Sender::new(None),
            observed: false.into(),
            refuted: false.into(),
            abandoned: CancellationToken::new(),
        })
    }

    pub async fn standing(self: &Arc<Self>) -> &Standing {
        self.standing.get_or_init(|| self.load()).await
    }

    /// What stands for the environment in the keys that are looked up.
    pub async fn environment(self: &Arc<Self>) -> Hash {
        let standing = self.standing().await;
        match &standing.class {
            Some(class) if !self.refuted.load(Relaxed) => class.id,
            _ => standing.own_id,
        }
    }

    /// What stands for it in the keys that are written. That may have to wait for the schema.
    pub async fn settled(self: &Arc<Self>) -> Hash {
        let own_id = self.standing().await.own_id;
        let mut settled = self.settled.subscribe();
        tokio::select! {
            biased;
            Ok(id) = settled.wait_for(Option::is_some) => id.unwrap_or(own_id),
            () = self.abandoned.cancelled() => own_id,
        }
    }

    /// Takes note of the run's schema. False if it must not be kept where it was looked up.
    pub async fn observe(
        self: &Arc<Self>,
        protocol: Protocol,
        method: &'static Method,
        schema: Bytes,
    ) -> bool {
        let digest = move || {
            let value = digest_message(method.response, &schema);
            let value = value.unwrap_or_else(|_| blake3::hash(&schema));
            blake3::keyed_hash(value.as_bytes(), &[protocol as u8])
        };
        let this = self.clone();
        let Some(class) = &self.standing().await.class else {
            if !self.observed.swap(true, Relaxed) {
                self.tiers.spawn(async move {
                    let schema = spawn_blocking(digest).await.ok();
                    this.learn(schema).await;
                });
            }
            return true;
        };
        let schema = spawn_blocking(digest).await.ok();
        let holds = schema == Some(class.schema);
        let is_news = !holds && !self.refuted.swap(true, Relaxed);
        if is_news {
            self.settled.send_replace(None);
        }
        if !self.observed.swap(true, Relaxed) || is_news {
            self.tiers.spawn(async move { this.learn(schema).await });
        }
        holds
    }

    /// No more calls will come.
    pub fn close(&self) {
        if !self.observed.load(Relaxed) {
            self.abandoned.cancel();
        }
    }

    async fn load(self: &Arc<Self>) -> Standing {
        let this = self.clone();
        let _ = spawn_blocking(move || this.read_local()).await;
        let keyring = &self.tiers.store.keyring;
        let variables = with_inputs_as_one(self.variables.unconfigured(keyring), keyring);
        let class_now = || self.evidence.lock().class_of(&variables).cloned();
        let mut class = class_now();
        if class.is_none() && self.read_remote().await {
            class = class_now();
        }
        match &class {
            Some(class) => drop(self.settled.send_replace(Some(class.id))),
            None => {
                // The search runs while the provider starts and builds its schema.
                let (this, variables) = (self.clone(), variables.clone());
                if !self.evidence.lock().open_questions(&variables).is_empty() {
                    self.tiers
                        .spawn_blocking(move || this.update(&variables, |_| ()));
                }
            }
        }
        let is_outside = class.is_none();
        Standing {
            culprits: is_outside
                .then(|| self.evidence.lock().culprits(&variables))
                .flatten(),
            own_id: digest_of(&variables, keyring),
            variables,
            class,
        }
    }

    async fn learn(self: Arc<Self>, schema: Option<Hash>) {
        let standing = self.standing().await;
        let (variables, id) = (standing.variables.clone(), standing.own_id);
        let learning = async {
            let (this, schema) = (self.clone(), schema?);
            // The upload replaces what other machines have stored by now.
            if self.tiers.shares() {
                self.read_remote().await;
            }
            let updating = spawn_blocking(move || {
                let observation = Observation {
                    variables: &variables,
                    id,
                    schema,
                    at: UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
                };
                let id = this.update(&variables, |evidence| evidence.learn(&observation));
                this.tiers.share(&this.key(), &this.as_entry());
                id
            });
            updating.await.ok()
        };
        self.settled
            .send_replace(Some(learning.await.unwrap_or(id)));
    }

    /// Runs on one machine take turns, so that none loses another's evidence or repeats its search.
    fn update<T>(&self, variables: &Fingerprint, change: impl FnOnce(&mut Evidence) -> T) -> T {
        let store = &self.tiers.store;
        let turn = store.disk.as_ref().and_then(Disk::take_turn);
        self.read_local();
        let names = self.evidence.lock().open_questions(variables);
        let can_be_kept = turn.is_some() || self.tiers.shares();
        if can_be_kept && !names.is_empty() {
            let verdicts = self.search(names);
            self.evidence.lock().note_names(verdicts);
        }
        let result = change(&mut self.evidence.lock());
        store.write(&self.key(), &self.as_entry());
        result
    }

    /// A search that fails leaves the questions open.
    fn search(&self, names: Vec<String>) -> Vec<(String, bool)> {
        let (names, odd): (Vec<_>, Vec<_>) = names
            .into_iter()
            .partition(|name| searched_as(name).is_some());
        let texts: Vec<_> = names.iter().filter_map(|name| searched_as(name)).collect();
        let found = (self.package.search)(&texts, &self.abandoned).unwrap_or_default();
        let odd = odd.into_iter().map(|name| (name, true));
        names.into_iter().zip(found).chain(odd).collect()
    }

    fn key(&self) -> Key {
        key(&self.tiers.store, &self.package.hash)
    }

    fn as_entry(&self) -> Entry {
        let json = serde_json::to_vec(&*self.evidence.lock()).unwrap_or_default();
        Entry::new(json.into(), Duration::ZERO, NO_PATHS)
    }

    fn read_local(&self) {
        if let Some(stored) = stored(&self.tiers.store, &self.package.hash) {
            self.evidence.lock().merge(stored);
        }
    }

    /// Whether the store had any evidence. It is kept on the disk, to spare the next run the trip.
    async fn read_remote(self: &Arc<Self>) -> bool {
        let (this, key) = (self.clone(), self.key());
        let Some(sealed) = self.tiers.download(&key).await else {
            return false;
        };
        let merging = spawn_blocking(move || {
            let shared = serde_json::from_slice(&Entry::open(&key, &sealed)?.message).ok()?;
            this.read_local();
            this.evidence.lock().merge(shared);
            this.tiers.store.write(&key, &this.as_entry())
        });
        merging.await.is_ok_and(|merged| merged.is_some())
    }
}

fn key(store: &Store, package: &str) -> Key {
    store.keyring.key(&[b"evidence", package.as_bytes()])
}

fn stored(store: &Store, package: &str) -> Option<Evidence> {
    serde_json::from_slice(&store.read(&key(store, package))?.message).ok()
}

/// The variables of this environment whose values the package is known to ignore. Reads a file.
pub fn idle_variables(
    store: &Store,
    package: &str,
    environment: &Environment,
    options: &CacheOptions,
) -> Vec<String> {
    let keyring = &store.keyring;
    let variables = Variables::new(environment, options);
    let variables = with_inputs_as_one(variables.unconfigured(keyring), keyring);
    let evidence = stored(store, package).unwrap_or_default();
    let class = evidence.class_of(&variables);
    let names = variables.keys().cloned();
    names
        .filter(|name| class.is_some_and(|class| class.ignores_value_of(name)))
        .collect()
}
